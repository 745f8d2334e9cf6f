#!/usr/bin/env bash
# Prints the folder of the active Python's torch, or nothing. It does not import torch, which is
# slow and may touch a driver.
set -euo pipefail

python=${PYTHON:-python3}
command -v "$python" >/dev/null || exit 0
"$python" -c '
import importlib.util
spec = importlib.util.find_spec("torch")
if spec and spec.origin:
    print(spec.submodule_search_locations[0])
'
