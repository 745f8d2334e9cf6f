# For a tag, builds a wheel for each supported torch, checks it, and drafts a release with them.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    runs-on: ubuntu-24.04
    # torch's own wheels need glibc 2.28, and these should need no more.
    container: quay.io/pypa/manylinux_2_28_x86_64
    strategy:
      fail-fast: false
      matrix:
        torch: [2.8.0, 2.9.0, 2.9.1, 2.10.0, 2.11.0, 2.12.0, 2.12.1, 2.13.0, 2.14.0, 2.14.1, 2.15.0, 2.16.0]
        # PyPI's torch is a CUDA build.
        build: [cuda, cpu]
    env:
      PYTHON: /opt/torch/bin/python
    steps:
      - uses: actions/checkout@v4
      # ci/setup.sh takes the C++ libraries from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
      - name: Install torch
        env:
          TORCH: ${{ matrix.torch }}
          PIP_INDEX_URL: ${{ matrix.build == 'cpu' && 'https://download.pytorch.org/whl/cpu' || 'https://pypi.org/simple' }}
        run: |
          python3.12 -m venv /opt/torch
          "$PYTHON" -m pip install --no-cache-dir "torch==$TORCH"
      - run: make wheel
      - name: Install the wheel, and run it outside the checkout
        run: |
          "$PYTHON" -m pip install dist/*.whl
          mv build /tmp/hidden-build
          cd /tmp
          /opt/torch/bin/assay run --backend cpu --level smoke
      - uses: actions/upload-artifact@v4
        with:
          name: torch${{ matrix.torch }}-${{ matrix.build }}
          path: dist/*.whl
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: wheel
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/*.whl --repo "$GITHUB_REPOSITORY" --draft --verify-tag
