#!/bin/bash
# Usage: link.sh IMAGE KERNEL LIST COMPILER [FLAG...]
#
# Links the object files that LIST names, one a line, into the image of a simulated process. Each
# NAME that they need and that is in neither harmless.txt nor unreached.txt becomes simulated_NAME,
# which KERNEL must have. So no call can reach the real system unnoticed.
set -euo pipefail
image=$1 kernel=$2
mapfile -t objects <"$3"
compiler=("${@:4}")
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Takes a list's name, and -v to leave its matches out.
matching() {
    grep -Exf "$here/$1.txt" "${@:2}" || [ $? = 1 ]
}

ld -r -o "$scratch/all.o" "${objects[@]}"
nm -uP "$scratch/all.o" | cut -d' ' -f1 | matching harmless -v >"$scratch/needed"
sed 's/.*/& simulated_&/' "$scratch/needed" >"$scratch/renamed"
{
    echo 'void kernel_fail(const char *format, ...);'
    matching unreached <"$scratch/needed" |
        sed 's/.*/void simulated_&(void) { kernel_fail("&() is not simulated"); }/'
} >"$scratch/unreached.c"

# Destructors run when a simulated process exits, and not when the real one does.
objcopy --redefine-syms "$scratch/renamed" --rename-section .fini_array=destructors "$scratch/all.o"

if ! "${compiler[@]}" -shared -fPIC -o "$image" "$scratch/all.o" "$scratch/unreached.c" "$kernel" \
    -lm -Wl,-z,defs,-z,now,-Bsymbolic; then
    echo "If the library has a new need, add simulated_NAME() to tests/simulation/kernel, or add" \
        "NAME to harmless.txt or unreached.txt in tests/simulation/image." >&2
    exit 1
fi
