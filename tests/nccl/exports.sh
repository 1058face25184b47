#!/bin/bash
# Checks that a library exports each name of exports.txt, weak, with a strong twin, and no other.
# Usage: exports.sh LIBRARY
set -euo pipefail
export LC_ALL=C

wanted=$(grep -v '^#' "$(dirname "$0")/exports.txt" | tr ' ' '\n' | sed 's/.*/nccl& W\npnccl& T/')
found=$(nm --dynamic --defined-only --format=posix "$1" | cut -d ' ' -f 1,2)
diff -U0 --label wanted --label found <(sort <<<"$wanted") <(sort <<<"$found")

dynamic=$(readelf --dynamic "$1")
for fact in 'soname: [libnccl.so.2]' NODELETE "\$ORIGIN/.."; do
    if ! grep -qF "$fact" <<<"$dynamic"; then
        echo "$1 lacks $fact" >&2
        exit 1
    fi
done
test "$(dirname "$1")/libnccl.so" -ef "$1"
