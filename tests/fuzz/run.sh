#!/bin/bash
# Builds the fuzz targets with clang, and runs each for a while from its own seeds.
# Usage: run.sh BUILD_DIR SECONDS [TARGET...]
# What they find stays in BUILD_DIR/corpus for the next run, and a failing input in BUILD_DIR.
set -euo pipefail
build=${1:?usage: run.sh BUILD_DIR SECONDS [TARGET...]}
seconds=${2:?usage: run.sh BUILD_DIR SECONDS [TARGET...]}
shift 2
jobs=${JOBS:-$(nproc)}

cmake -S "$(dirname "$0")/../.." -B "$build" -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Fuzz \
    -DCMAKE_C_FLAGS_FUZZ=-O1 -DROUNDEL_CUDA=OFF -DROUNDEL_TESTS=ON \
    -DROUNDEL_SANITIZE=address,undefined,fuzzer-no-link >/dev/null
MAKEFLAGS=-s cmake --build "$build" --parallel "$jobs" --target fuzzers >/dev/null
cd "$build"
if [ $# = 0 ]; then
    set -- tests/bin/fuzz_*
    set -- "${@#tests/bin/fuzz_}"
fi

fuzz() {
    mkdir -p "corpus/$1"
    if FUZZ_SEEDS="corpus/$1" "tests/bin/fuzz_$1" -max_total_time="$2" -max_len=8192 -timeout=60 \
        -artifact_prefix="$1-" "corpus/$1" >"$1.log" 2>&1; then
        echo "$1: $(tail -n 1 "$1.log")"
    else
        tail -n 80 "$1.log"
        return 1
    fi
}
export -f fuzz
# shellcheck disable=SC2016 # the inner shell expands them
printf '%s\n' "$@" | xargs -P "$jobs" -I '{}' bash -c 'fuzz "$1" "$2"' - '{}' "$seconds"
