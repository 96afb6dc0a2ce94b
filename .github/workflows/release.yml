# A tag such as v0.1.0 builds an archive and a wheel for each platform, and drafts a release with them. Run by hand, it
# only builds. Nothing is uploaded to PyPI.
name: release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # A binary can need the glibc that it was built with, so Linux builds run in a container with the oldest one.
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, container: "ubuntu:22.04" }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, container: "ubuntu:22.04" }
          - { runner: macos-15-intel, target: x86_64-apple-darwin, macos: "10.12" }
          - { runner: macos-15, target: aarch64-apple-darwin, macos: "11.0" }
          - { runner: windows-2022, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    # A row without a container runs on the runner itself.
    container: ${{ matrix.container }}
    timeout-minutes: 120
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/release/cfn-inplace${{ matrix.suffix }}
      # docs/install.md promises this version.
      OLDEST_GLIBC: "2.35"
      # The TLS library would otherwise need NASM on Windows.
      AWS_LC_SYS_PREBUILT_NASM: "1"
      # The script's `python3` is not in every Python for Windows.
      PYTHON: python
    steps:
      - name: Install the build tools in the container
        if: matrix.container
        env:
          DEBIAN_FRONTEND: noninteractive
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends \
            build-essential ca-certificates curl git python-is-python3 python3-venv
          curl --proto '=https' --tlsv1.2 --fail --silent --show-error https://sh.rustup.rs |
            sh -s -- -y --no-modify-path --default-toolchain none
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
      # The Linux guest script is compiled in, and must keep its line ends on Windows.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # In a container, this action would take the runner's Python, which needs the runner's glibc.
      - uses: actions/setup-python@v5
        if: ${{ !matrix.container }}
        with:
          python-version: "3.11"
      # Unless cargo and maturin agree on the toolchain and the oldest macOS, the wheel compiles everything again.
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - if: matrix.macos
        run: echo "MACOSX_DEPLOYMENT_TARGET=${{ matrix.macos }}" >>"$GITHUB_ENV"
      - run: cargo build --release --locked
      - name: Check that the binary needs no newer glibc
        if: runner.os == 'Linux'
        run: |
          needed=$(objdump --private-headers "$BINARY" | grep -o 'GLIBC_[0-9][0-9.]*' | sort --version-sort | tail -n 1)
          if ! printf '%s\n' "$needed" "GLIBC_$OLDEST_GLIBC" | sort --version-sort --check=quiet; then
            echo "::error::The binary needs $needed, and must run on glibc $OLDEST_GLIBC."
            exit 1
          fi
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$("$BINARY" --version)" = "cfn-inplace ${GITHUB_REF_NAME#v}"
      - name: Run the demo
        run: '"$BINARY" demo --yes'
      - run: scripts/archive "$BINARY" "$TARGET" dist
      - name: Build the wheel, install it and run its demo
        run: scripts/check-wheel
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes --verify-tag
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
