# shellcheck shell=bash

# _roundel_describe sets a command's options, the words that it knows, and what else may follow it.
# `values` has each option that takes a value, with its choices, or a slash for a file.
_roundel() {
    local typed=$2 command='' options='' operands='' rest='' awaiting='' word words
    local -A values=()
    COMPREPLY=()
    ((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}
    _roundel_describe "$command"

    # Bash makes a word of each = and :, as in --rendezvous=host:29500.
    for word in "${COMP_WORDS[@]:2:COMP_CWORD > 2 ? COMP_CWORD - 2 : 0}"; do
        if [[ $word == [=:] ]]; then
            awaiting=${awaiting:-$word}
        elif [[ $awaiting ]]; then
            awaiting=''
        elif [[ $word == -* ]]; then
            awaiting=${values[$word]+$word}
        elif [[ $rest == program ]]; then
            compopt -o default
            return
        fi
    done

    if [[ $awaiting ]]; then
        words=${values[$awaiting]-}
    elif [[ $typed == -* ]]; then
        words=$options
    elif [[ $rest == program ]]; then
        compopt -o filenames
        mapfile -t COMPREPLY < <(compgen -c -- "$typed")
        return
    else
        words=$operands
        [[ $rest == files ]] && compopt -o default
    fi
    if [[ $words == / ]]; then
        compopt -o default
    else
        mapfile -t COMPREPLY < <(compgen -W "$words" -- "$typed")
    fi
}

complete -F _roundel roundel
