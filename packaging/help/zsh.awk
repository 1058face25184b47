# Writes the completion for zsh.

# Text for a specification of _arguments, between single quotes.
function escaped(words) {
    gsub(/\[|\]|:|\\/, "\\\\&", words)
    gsub(/`/, "", words)
    gsub(/'/, "'\"'\"'", words)
    return words
}

function specification(o,    action) {
    if (value[o] == "")
        return option[o] "[" escaped(purpose[o]) "]"
    action = names_a_file(value[o]) ? "_files" : values[o] == "" ? " " : "(" values[o] ")"
    return option[o] (option[o] ~ /^--/ ? "=" : "+") "[" escaped(purpose[o]) "]:" \
           escaped(value[o]) ":" action
}

function print_options(    o) {
    for (o = 1; o <= options; o++)
        print "        '" specification(o) "' \\"
}

function print_command(c) {
    scan(c)
    print name[c] ")\n    _arguments" (rest == "program" ? " -A '-*'" : "") " \\"
    print_options()
    if (rest == "program")
        print "        '*::program: _normal' ;;"
    else if (rest == "files")
        print "        '*: : _alternative \"words:operand:(" operands ")\" files:file:_files' ;;"
    else
        print "        '*:operand:(" operands ")' ;;"
}

END {
    print "#compdef roundel\n# Completion for roundel " version ", made from its help."
    print "if (( CURRENT == 2 )); then\n    _arguments \\"
    scan(0)
    print_options()
    print "        ':command:(" operands ")'\n    return\nfi"
    print "shift words\n(( CURRENT-- ))\ncase $words[1] in"
    for (c = 1; c <= commands; c++)
        print_command(c)
    print "esac"
}
