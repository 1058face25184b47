#!/bin/sh
# Usage: generate.sh ROUNDEL FORM FILE
# Writes the manual page, or a shell's completion, from the command's help. FORM names the awk file.
set -eu
here=$(dirname "$0")
program=$1

# The builder's own settings must not pass for the defaults.
ask() {
    env -i LD_LIBRARY_PATH="${LD_LIBRARY_PATH-}" CUDA_VISIBLE_DEVICES= HIP_VISIBLE_DEVICES=-1 "$program" "$@"
}

{
    echo "@version $(ask --version)"
    echo "@command"
    ask --help
    for command in $(ask --help | awk '/^  [a-z]/ { print $1 }'); do
        echo "@command $command"
        ask "$command" --help
    done
    echo "@info"
    ask info
} >"$3.help"

LC_ALL=C awk -v here="$here" -f "$here/read.awk" -f "$here/$2.awk" "$3.help" >"$3.new"
mv "$3.new" "$3"
