#!/bin/sh
# Usage: declarations.sh CLANG FOLDER   compiles and runs declarations.cpp with HIP's headers in FOLDER
set -eu
here=$(dirname "$0")
if [ ! -f "$2/hip/hip_runtime_api.h" ]; then
    echo "skipped: HIP's headers were not found; set HIP_INCLUDE_DIR"
    exit 77
fi
"$1" -x c++ -std=c++17 -D__HIP_PLATFORM_AMD__ -idirafter "$2" -I"$here/../../src" \
    "$here/declarations.cpp" -o declarations
./declarations
