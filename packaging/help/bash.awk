# Writes what complete.sh needs to know of each command.

function print_command(c,    o, flags) {
    scan(c)
    print "    '" name[c] "')"
    for (o = 1; o <= options; o++) {
        flags = flags (o > 1 ? " " : "") option[o]
        if (value[o] != "")
            print "        values[" option[o] "]='" (names_a_file(value[o]) ? "/" : values[o]) "'"
    }
    print "        options='" flags "' operands='" operands "' rest='" rest "' ;;"
}

END {
    print "# Completion for roundel " version ", made from its help."
    print "_roundel_describe() {\n    case $1 in"
    for (c = 0; c <= commands; c++)
        print_command(c)
    print "    esac\n}\n"
    while ((getline < (here "/complete.sh")) > 0)
        print
}
