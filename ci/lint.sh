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
mypy --no-error-summary ci tests/rehearsal/rehearse.py

# clang cannot read GCC's precompiled header.
cmake --preset default -B "$1/lint" -C "$1/setup.cmake" --log-level=ERROR \
  -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON -DCMAKE_UNITY_BUILD=ON >/dev/null
python3 ci/tidy.py "$1/lint" "${cpp[@]}"
echo "lint: clean"
