# Reads what generate.sh collects, for the awk file that follows this one. Command 0 is `roundel`
# itself, and 1 to `commands` are its commands. A command's help is made of items:
#
#   usage: roundel NAME ...      a usage line, as is one that begins with spaces and "roundel"
#     --option VALUE   text      an entry: two spaces, a term, at least two spaces, and text,
#                      more      which may go on below
#   Anything else is prose, in paragraphs.
#
# name[c], items[c]; kind[c, i], term[c, i], text[c, i]
# settings; variable[s], fallback[s], meaning[s]

function add_item(its_kind, its_term, its_text) {
    items[commands]++
    kind[commands, items[commands]] = open = its_kind
    term[commands, items[commands]] = its_term
    text[commands, items[commands]] = its_text
}

function continue_item(line) {
    sub(/^ +/, "", line)
    if (text[commands, items[commands]] != "")
        line = " " line
    text[commands, items[commands]] = text[commands, items[commands]] line
}

function add_entry(line) {
    if (match(line, /  +/))
        add_item("entry", substr(line, 1, RSTART - 1), substr(line, RSTART + RLENGTH))
    else
        add_item("entry", line, "")
}

# The words that a term stands for: those in "a|b", or a text like "which: a (why), b, or c".
function choices(placeholder, about,    word, count, i, list) {
    if (placeholder ~ /^[a-z0-9_-]+(\|[a-z0-9_-]+)+$/) {
        gsub(/\|/, " ", placeholder)
        return placeholder
    }
    gsub(/ *\([^)]*\)/, "", about)
    sub(/.*: /, "", about)
    count = split(about, word, /,? or |, /)
    for (i = 1; i <= count; i++) {
        if (word[i] !~ /^[a-z][a-z0-9_-]*$/)
            return ""
        list = list (i > 1 ? " " : "") word[i]
    }
    return count > 1 ? list : ""
}

function names_a_file(placeholder) {
    return placeholder ~ /FILE|PATH|DIR|FOLDER/
}

function add_option(flag, placeholder, about,    i) {
    for (i = 1; i <= options; i++)
        if (option[i] == flag)
            return
    option[++options] = flag
    value[options] = placeholder
    purpose[options] = about
    values[options] = placeholder == "" ? "" : choices(placeholder, about)
}

function scan_entry(its_term, about,    part, count, i, word, last) {
    if (its_term ~ /^[a-z]/) {
        split(its_term, word, " ")
        add_operands(word[1])
    } else if (its_term !~ /^-/) {
        add_operands(choices(its_term, about))
    }
    count = its_term ~ /^-/ ? split(its_term, part, /, /) : 0
    split(part[count], last, " ") # in "--cert, --key FILE", both take a file
    for (i = 1; i <= count; i++) {
        split(part[i], word, " ")
        add_option(word[1], word[2] == "" ? last[2] : word[2], about)
    }
}

function add_operands(words) {
    if (words != "" && !index(" " operands " ", " " words " "))
        operands = operands (operands == "" ? "" : " ") words
}

# A bracket closes an option that takes no value, as in "[--json]".
function scan_usage(line,    word, count, i, flag, placeholder) {
    count = split(line, word, " ")
    if (word[3] ~ /^[a-z]+$/)
        add_operands(word[3])
    for (i = 3; i <= count; i++) {
        flag = word[i]
        placeholder = flag !~ /\]$/ && word[i + 1] ~ /^[A-Za-z]/ ? word[i + 1] : ""
        gsub(/[][]/, "", flag)
        sub(/\]$/, "", placeholder)
        if (flag ~ /^-/) {
            add_option(flag, placeholder, "")
            i += placeholder != "" && takes_value(flag)
        } else if (flag == "PROGRAM") {
            rest = "program"
        } else if (names_a_file(flag) && rest == "") {
            rest = "files"
        }
    }
}

function takes_value(flag,    i) {
    for (i = 1; i <= options; i++)
        if (option[i] == flag)
            return value[i] != ""
}

# What can follow command c. Sets options; option[o], value[o], values[o], purpose[o]; `operands`,
# the words that it knows; and `rest`, which is "program", "files" or empty.
function scan(c,    i) {
    options = 0
    operands = rest = ""
    for (i = 1; i <= items[c]; i++)
        if (kind[c, i] == "entry")
            scan_entry(term[c, i], text[c, i])
    for (i = 1; i <= items[c]; i++)
        if (kind[c, i] == "usage")
            scan_usage(text[c, i])
    add_option("--help", "", "show the usage")
    if (c == 0)
        add_option("--version", "", "show the version")
}

BEGIN { commands = -1 }

$1 == "@version" { version = $3; next }
$1 == "@command" { name[++commands] = $2; open = ""; next }
$1 == "@info" { in_info = 1; next }

in_info && $NF ~ /^\[ROUNDEL_/ {
    variable[++settings] = substr($NF, 2, length($NF) - 2)
    fallback[settings] = $3 == "(unset)" ? "" : $3
    getline
    sub(/^ +/, "")
    meaning[settings] = $0
}
in_info { next }

/^$/ { open = ""; next }
/^usage: / || (open == "usage" && /^ +roundel /) {
    add_item("usage", "", substr($0, index($0, "roundel")))
    next
}
/^  [^ ]/ { add_entry(substr($0, 3)); next }
open == "prose" || (open != "" && /^ /) { continue_item($0); next }
{ add_item("prose", "", $0) }
