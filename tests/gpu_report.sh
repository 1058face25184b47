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

# The test double is no GPU, and a run in which every test of a GPU is skipped says nothing.
run_on_gpus() {
    kinds=$("$build/bin/roundel" info | grep -v 'Test double' |
        sed -n 's/^ *\(cuda\|hip\) 0 .*multiprocessors.*/\1/p')
    if [ -z "$kinds" ]; then
        failed="$failed Roundel finds no GPU, and the lines for cuda and hip above say why;"
        return
    fi
    section tests ctest --test-dir "$build" --parallel "${JOBS:-2}" --output-on-failure
    for kind in $kinds; do
        section "$kind collectives" timeout 300 "$build/bin/roundel" bench --device "$kind" -n 2
        section "$kind actors" timeout 300 "$build/bin/roundel" bench actors --device "$kind"
    done
}

make_report() {
    section machine describe_machine
    section build "${MAKE:-make}" with-tests BUILD="$build"
    [ -n "$failed" ] || section info "$build/bin/roundel" info
    [ -n "$failed" ] || run_on_gpus
    printf '\n==== result: %s\n' "${failed:+FAILED:}${failed:-passed}"
    [ -z "$failed" ]
}

make_report 2>&1 | tee "$report"
status=$?
echo "The report is $report. It names this machine's paths and hardware: read it, then send it to us."
exit $status
