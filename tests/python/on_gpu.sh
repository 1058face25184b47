#!/bin/sh
# Runs every Python test that needs a GPU, and fails where one would skip. It needs PyTorch and CuPy,
# but no network. Usage: on_gpu.sh [WHEEL]. Without a wheel, it builds the tree with make.
set -eu
here=$(cd "$(dirname "$0")" && pwd)

if [ $# -gt 0 ]; then
    PYTHONPATH=$(mktemp -d)
    trap 'rm -rf "$PYTHONPATH"' EXIT
    python3 -m pip install -q --no-index --target "$PYTHONPATH" "$1"
else
    make -C "$here/../.."
    PYTHONPATH=$here/../../build/python
fi
export PYTHONPATH NEEDED="cuda torch cupy" ROUNDEL_INTERFACE=lo
cd "$here"
python3 -B -m unittest -v test_streams.OnCuda test_actors.OnCuda test_frameworks.PyTorchOnCuda \
    test_frameworks.CuPy test_torch.OnCuda
