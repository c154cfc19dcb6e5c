#!/bin/sh
# Run the tests that need a GPU, then record every reproducer's result in kb/runs/.
# The argument is a Python. If it has no TensorRT, 8.5.3 goes into an environment made from it.
set -eu
python=$(command -v "${1:?usage: tests/on_gpu.sh PYTHON}")
python=$(cd "$(dirname "$python")" && pwd)/$(basename "$python")
cd "$(dirname "$0")/.."
nvidia-smi -L || { echo "No NVIDIA GPU answers here." >&2; exit 2; }
if ! "$python" -c "import tensorrt" 2>/dev/null; then
    environment=$(mktemp -d)
    trap 'rm -rf "$environment"' EXIT
    "$python" -m venv "$environment"
    python=$environment/bin/python
    "$python" -m pip install --only-binary :all: tensorrt==8.5.3.1 "nvidia-cudnn-cu11<9"
fi
TRT_TRIAGE_TEST_PYTHON=$python pytest -rs tests/engines tests/doctor
trt-triage pattern record --python "$python"
