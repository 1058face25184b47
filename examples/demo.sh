#!/bin/sh
# Trains a small model on several ranks, then times all-reduce wherever this machine can run it.
# DEMO_STEPS sets the length of the training.
set -eu

source_dir=$(dirname "$(dirname "$(readlink -f "$0")")")

give_up() {
    echo "demo.sh: $1" >&2
    exit 2
}

heading() {
    printf '\n== %s\n' "$1"
}

# The progress has each size's ratios, which is all that the demo shows.
compare_with_mpi() (
    results=$(mktemp -d)
    trap 'rm -rf "$results"' EXIT
    python3 -B "$source_dir/bench/compare.py" shm --build "$build" --out "$results" --no-plots \
        --mpi "$(command -v mpiexec)" --operations all_reduce --types float32 --seconds 0.1 "$@" \
        >/dev/null
)

bench_cpu() {
    set -- -n 2 --sizes 8,1K,64K,1M,16M
    heading "All-reduce on the CPU"
    "$roundel" bench "$@" --time 100ms
    heading "The same beside MPI"
    if ! command -v mpiexec >/dev/null || ! command -v python3 >/dev/null; then
        echo "Left out: this needs an MPI and python3."
    elif ! compare_with_mpi "$@"; then
        echo "The comparison failed, for the reason above."
    fi
}

bench_gpu() {
    heading "All-reduce between processes that share one GPU"
    if "$roundel" info | grep -q '^ *cuda 0 .*multiprocessors'; then
        "$roundel" bench -n 2 --device cuda --sizes 1K,1M,64M --time 100ms
    else
        printf 'Left out: %s\n' "$("$roundel" info | sed -n 's/^ *cuda  *no  *//p' | grep . ||
            echo "there is no usable GPU")"
    fi
}

if [ $# -lt 1 ] || [ $# -gt 2 ]; then
    give_up "usage: demo.sh BUILD_DIR [TEXT]"
fi
build=$1
text=${2:-$source_dir/README.md}
roundel=$build/bin/roundel
for program in "$roundel" "$build/bin/example-train"; do
    [ -x "$program" ] || give_up "there is no $program; run make first"
done

heading "Data-parallel training"
"$roundel" run -n 4 "$build/bin/example-train" "$text" ${DEMO_STEPS:+"$DEMO_STEPS"}
bench_cpu
bench_gpu
