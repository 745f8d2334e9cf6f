# Checks a self-hosted GPU runner. Copy to .github/workflows/assay.yml.
name: assay

# Not on pull_request: a fork's code must not reach a self-hosted runner.
on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * *"

permissions: {}

jobs:
  assay:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    env:
      DEVICES: 8 # The expected device count; expect.devices in the policy must agree.
      POLICY: /opt/assay/share/assay/policies/ci-pool.json
      ASSAY_LIBTORCH: /opt/libtorch # Remove to check the torch of python3.
    steps:
      # The workspace outlives the job, and an earlier pass must not be published again.
      - name: Remove earlier reports
        run: rm -rf assay-report

      # With exec, a cancellation reaches assay, which then writes its reports.
      - name: Check the runner
        run: >-
          exec /opt/assay/bin/assay run --backend cuda --devices "$DEVICES"
          --policy "$POLICY" --out assay-report

      - name: Publish the summary
        if: always()
        run: |
          if [ -f assay-report/report.md ]; then
            cat assay-report/report.md >>"$GITHUB_STEP_SUMMARY"
          fi

      - name: Publish the reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: assay-report-${{ github.run_attempt }}
          path: assay-report/
