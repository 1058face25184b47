#!/bin/sh
# Cross-compiles the comparison program and runs it on the NEON unit.
# Usage: neon_under_qemu.sh SOURCE_DIR PROGRAM_TO_WRITE
set -eu
root=$1
program=$2

for tool in aarch64-linux-gnu-gcc qemu-aarch64; do
    if ! command -v "$tool" >/dev/null; then
        echo "skipped: $tool is not installed"
        exit 77
    fi
done

cd "$root"
aarch64-linux-gnu-gcc -std=c11 -D_GNU_SOURCE -O2 -ffp-contract=off -static \
    -Wall -Wextra -Wshadow -Werror -Iinclude -Isrc \
    src/reduce/neon.c src/reduce/scalar.c src/reduce/split.c src/reduce/types.c src/reduce/units.c \
    tests/reduce/compare.c tests/reduce/inputs.c tests/reduce/trial.c -lm -o "$program"
exec qemu-aarch64 "$program" neon
