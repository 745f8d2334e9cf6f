# Checks a GPU runner. Add to .gitlab-ci.yml; with the Docker executor, also name an image that
# holds assay and LibTorch.
assay:
  tags: [gpu]
  timeout: 1h
  variables:
    DEVICES: "8" # The expected device count; expect.devices in the policy must agree.
    POLICY: /opt/assay/share/assay/policies/ci-pool.json
    ASSAY_LIBTORCH: /opt/libtorch # Remove to check the torch of python3.
  script:
    # The workspace may outlive the job, and an earlier pass must not be published again.
    - rm -rf assay-report
    # GitLab uploads nothing from a job that timed out, so assay is stopped before that.
    - >-
      timeout --kill-after=1m 50m /opt/assay/bin/assay run --backend cuda --devices "$DEVICES"
      --policy "$POLICY" --out assay-report
  artifacts:
    when: always
    paths: [assay-report/]
    reports:
      junit: assay-report/junit.xml
