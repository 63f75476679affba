#!/usr/bin/env bash
# usage: tests/package.sh BUILD_FOLDER
# Installs opgraft as its users do, and uses it outside the checkout: the CMake package, then the Python one.
set -euo pipefail
root=$(readlink -f "$(dirname "$0")/..")
build=$(readlink -f "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cmake --install "$build" --prefix prefix >/dev/null
cmake -S "$root/examples/host" -B host -DCMAKE_PREFIX_PATH="$scratch/prefix" --log-level=WARNING
cmake --build host
host/host | grep -x 'dense: 1'

python3 -m venv venv
venv/bin/pip wheel --quiet --disable-pip-version-check --no-deps "$root"
venv/bin/pip install --quiet --disable-pip-version-check opgraft-*.whl
cp "$root/examples/mobile_block.onnx" model.onnx
venv/bin/opgraft apply model.onnx -o command.onnx -r std/hsigmoid --expect hsigmoid=2
venv/bin/python - <<'PYTHON'
import pathlib, opgraft
assert opgraft.apply("model.onnx", "std/hsigmoid").model == pathlib.Path("command.onnx").read_bytes()
assert {"py.typed", "_core.pyi"} <= {file.name for file in pathlib.Path(opgraft.__file__).parent.iterdir()}
PYTHON
