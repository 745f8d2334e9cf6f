#!/usr/bin/env bash
# ci/lint.sh BUILD TOOLS      checks all code; of the tests, all but their types
# ci/lint.sh --format TOOLS   formats it
set -euo pipefail

PATH=$(cd "${2:?usage: ci/lint.sh BUILD|--format TOOLS}" && pwd)/bin:$PATH
cd "$(dirname "$0")/.."
folders=(ci examples fixtures harness reports suites tests)
mapfile -t cpp < <(find "${folders[@]}" -name '*.cpp' -o -name '*.h')

if [[ $1 == --format ]]; then
  clang-format -i "${cpp[@]}"
  ruff format --quiet "${folders[@]}"
  exit
fi

clang-format --dry-run --Werror "${cpp[@]}"
shellcheck .ci/run ci/*.sh
ci/lint-templates.sh "$2"
ruff format --quiet --check "${folders[@]}"
ruff check --quiet "${folders[@]}"
mypy --no-error-summary ci harness/package examples/workloads tests/rehearsal/rehearse.py
# The worker imports these folders as parts of the package assay.
package=$(mktemp -d)
trap 'rm -r "$package"' EXIT
mkdir "$package/assay"
ln -s "$PWD"/{fixtures,harness,suites} "$package/assay"
MYPYPATH=$package mypy --no-error-summary --exclude /package/ --package assay

python3 ci/layers.py
python3 ci/tidy.py "$1" "${cpp[@]}"
echo "lint: clean"
