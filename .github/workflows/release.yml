# Builds and tests every file of a release. A tag such as v1.2.3 also publishes them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  CARGO_INCREMENTAL: "0"
  PYTHON: python

jobs:
  native:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: linux-x86_64, runner: ubuntu-24.04 }
          - { target: linux-aarch64, runner: ubuntu-24.04-arm }
          - { target: windows-x86_64, runner: windows-2025 }
          - { target: macos-arm64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup update stable --no-self-update && rustup default stable
      - name: Install a software driver
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y libvulkan1 mesa-vulkan-drivers
      - run: cargo xtask dist --target ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/dist/opweave-*
      - name: Check the adapter with the command that was packed
        run: target/*/release/opweave-*-${{ matrix.target }}/bin/opweave devices --check
      - name: Test the wheel
        # The server's tests stop it with a signal, which Windows lacks.
        run: .ci/wheel target/dist/*.whl ${{ runner.os == 'Windows' && '-k test_wheel' || '' }}
      - run: cargo xtask test

  portable:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup update stable --no-self-update && rustup default stable
      - name: Compare the tag with the version
        if: github.ref_type == 'tag'
        run: test "v$(cargo pkgid opweave | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: cargo xtask web --test
      - run: cargo xtask dist --only sdist,npm
      - run: cargo publish --locked --workspace --dry-run
      - uses: actions/upload-artifact@v4
        with:
          name: portable
          path: target/dist/opweave-*

  publish:
    if: github.event_name == 'push'
    needs: [native, portable]
    # A job for each, so that one that fails can be run again alone.
    strategy:
      fail-fast: false
      matrix:
        place: [github, pypi, npm, crates]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true

      - if: matrix.place == 'github'
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum opweave-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes opweave-* SHA256SUMS

      - if: matrix.place == 'pypi'
        run: mkdir python && mv dist/*.whl "dist/opweave-${GITHUB_REF_NAME#v}.tar.gz" python
      - if: matrix.place == 'pypi'
        uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: python

      - if: matrix.place == 'npm'
        uses: actions/setup-node@v5
        with:
          node-version: 24
      - if: matrix.place == 'npm'
        run: npm publish ./dist/*.tgz

      - if: matrix.place == 'crates'
        id: crates
        uses: rust-lang/crates-io-auth-action@v1
      - if: matrix.place == 'crates'
        env:
          CARGO_REGISTRY_TOKEN: ${{ steps.crates.outputs.token }}
        run: rustup update stable --no-self-update && cargo +stable publish --locked --workspace
