# Writes roundel(1).

# Text as troff needs it, with `code` in bold.
function escaped(words) {
    gsub(/\\/, "\\e", words)
    gsub(/-/, "\\-", words)
    gsub(/\^/, "\\(ha", words)
    while (sub(/`/, "\\fB", words))
        sub(/`/, "\\fR", words)
    return "\\&" words
}

function print_entry(its_term, about) {
    print ".TP\n\\fB" escaped(its_term) "\\fR\n" escaped(about)
}

function print_usage(c,    i) {
    print ".nf"
    for (i = 1; i <= items[c]; i++)
        if (kind[c, i] == "usage")
            print escaped(text[c, i])
    print ".fi"
}

function print_body(c,    i) {
    for (i = 1; i <= items[c]; i++)
        if (kind[c, i] == "entry")
            print_entry(term[c, i], text[c, i])
        else if (kind[c, i] == "prose")
            print ".PP\n" escaped(text[c, i])
}

END {
    print ".TH ROUNDEL 1 \"\" \"Roundel " version "\" \"User Commands\"\n.nh\n.ad l"
    print ".SH NAME\nroundel \\- run, time and inspect programs that use collective communication"
    print ".SH SYNOPSIS"
    print_usage(0)
    print ".SH DESCRIPTION"
    print_body(0)
    print ".SH COMMANDS"
    for (c = 1; c <= commands; c++) {
        print ".SS roundel " name[c]
        print_usage(c)
        print_body(c)
    }
    print ".SH ENVIRONMENT\nEvery program that uses the library reads these settings."
    for (s = 1; s <= settings; s++)
        print_entry(variable[s], meaning[s] (fallback[s] == "" ? "" : " (" fallback[s] ")"))
    print ".SH SEE ALSO\nThe pages in share/doc/roundel, and the headers in include/roundel."
}
