#!/usr/bin/env bash
# Installs the linters and the test tools of ci/requirements.txt into a virtual environment.
set -euo pipefail

tools=${1:?usage: ci/setup-tools.sh FOLDER}
requirements=$(dirname "$0")/requirements.txt

cmp --silent "$requirements" "$tools/requirements.txt" && exit 0
python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --requirement "$requirements"
cp "$requirements" "$tools/requirements.txt"
