#!/usr/bin/env bash
# ci/setup-foreign.sh FOLDER NAME
# Installs a vendor's package, with the torch that it needs, in FOLDER/python.
set -euo pipefail

python=${1:?usage: ci/setup-foreign.sh FOLDER xla|ipex|lazy}/python
case ${2:-} in
  xla) packages=(torch==2.9.0 torch_xla==2.9.0) ;;
  ipex) packages=(torch==2.8.0 intel-extension-for-pytorch==2.8.0) ;;
  lazy) packages=(torch==2.11.0) ;;
  *)
    echo "assay: there is no foreign backend \"${2:-}\"; the choices are xla, ipex and lazy" >&2
    exit 2
    ;;
esac
python3 -m venv "$python"
"$python/bin/pip" install --quiet numpy "${packages[@]}"
