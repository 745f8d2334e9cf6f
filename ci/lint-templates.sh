#!/usr/bin/env bash
# ci/lint-templates.sh TOOLS   checks the templates, the Dockerfile, the release workflow and the
# policy's schema, with no network
set -euo pipefail

PATH=$(cd "${1:?usage: ci/lint-templates.sh TOOLS}" && pwd)/bin:$PATH
cd "$(dirname "$0")/../examples/templates"

workflows=(github-actions.yml ../../.github/workflows/release.yml)

shellcheck ./*.sh
hadolint ../../Dockerfile
check-jsonschema --quiet --builtin-schema vendor.github-workflows "${workflows[@]}"
check-jsonschema --quiet --builtin-schema vendor.gitlab-ci --data-transform gitlab-ci \
  --regex-variant nonunicode gitlab-ci.yml
check-jsonschema --quiet --check-metaschema ../../reports/model/schema/policy.schema.json
kubernetes-validate --strict --quiet kubernetes-job.yml

# actionlint's package on PyPI downloads the program from GitHub, so TOOLS does not have it.
if command -v actionlint >/dev/null; then
  actionlint -ignore 'label "gpu" is unknown' "${workflows[@]}"
else
  echo "templates: no actionlint on the PATH; the workflows were held to their schema only"
fi
echo "templates: clean, but for the Jenkinsfile, which only a Jenkins server can check"
