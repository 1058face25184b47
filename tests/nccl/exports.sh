#!/bin/bash
# Checks that a library exports each name of exports.txt, weak, with a strong twin, and no other.
# Usage: exports.sh LIBRARY [FURTHER NAME]...
set -euo pipefail
export LC_ALL=C

names="$(grep -v '^#' "$(dirname "$0")/exports.txt") ${*:2}"
wanted=$(tr -s ' ' '\n' <<<"$names" | grep . | sed 's/.*/nccl& W\npnccl& T/')
found=$(nm --dynamic --defined-only --format=posix "$1" | cut -d ' ' -f 1,2)
diff -U0 --label wanted --label found <(sort <<<"$wanted") <(sort <<<"$found")

dynamic=$(readelf --dynamic "$1")
for fact in "soname: [$(basename "$1")]" NODELETE "\$ORIGIN/.."; do
    if ! grep -qF "$fact" <<<"$dynamic"; then
        echo "$1 lacks $fact" >&2
        exit 1
    fi
done
test "${1%.*}" -ef "$1"
