#!/bin/bash
# Builds and runs every test on this machine's GPU, and writes what happened into one file.
# Usage: gpu_report.sh BUILD_DIR REPORT      (`make gpu-report` runs it)
set -uo pipefail
build=$1
report=$2
failed=

section() {
    printf '\n==== %s\n' "$1"
    "${@:2}" || failed="$failed $1;"
}

describe_machine() {
    date -u
    git describe --always --dirty
    uname -srm
    grep PRETTY_NAME /etc/os-release
    cat /proc/driver/nvidia/version /sys/module/amdgpu/version "${ROCM_PATH:-/opt/rocm}/.info/version"
    return 0
} 2>/dev/null

run_tests() {
    # shellcheck disable=SC2086 # one word for each flag
    ctest --test-dir "$build" --parallel "${JOBS:-2}" --output-on-failure --no-tests=error \
        ${CTEST_FLAGS:-}
}

# The test double is no GPU.
kinds_of_gpu() {
    "$build/bin/roundel" info | grep -v 'Test double' |
        sed -n 's/^ *\(cuda\|hip\) 0 .*multiprocessors.*/\1/p'
}

run_everything() {
    section info "$build/bin/roundel" info
    section tests run_tests
    kinds=$(kinds_of_gpu)
    for kind in $kinds; do
        section "$kind collectives" timeout 300 "$build/bin/roundel" bench --device "$kind" -n 2
        section "$kind actors" timeout 300 "$build/bin/roundel" bench actors --device "$kind"
    done
}

make_report() {
    section machine describe_machine
    section build "${MAKE:-make}" with-tests BUILD="$build"
    [ -n "$failed" ] || run_everything
    printf '\n==== result: '
    if [ -n "$failed" ]; then
        echo "FAILED:$failed"
        return 1
    elif [ -z "$kinds" ]; then
        echo "the GPU tests were SKIPPED, and the others passed. Under info, cuda and hip say why."
    else
        echo "passed on ${kinds//$'\n'/ and }"
    fi
}

trap 'echo "The report is $report. It names paths and hardware: read it, then send it to us."' EXIT
make_report 2>&1 | tee "$report"
