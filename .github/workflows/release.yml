name: Release

# A tag makes a draft release. A run started by hand only builds.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # The browser code is the same everywhere, so only this job needs the wasm tools.
  web:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: ./dev exec cargo check --locked --package dsh-porthole
      - uses: actions/upload-artifact@v4
        with:
          name: web
          path: target/web/dist
          if-no-files-found: error

  package:
    needs: web
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest Linux on offer, since a binary needs the glibc that it was linked with.
          - { runner: ubuntu-22.04, platform: linux-x64 }
          - { runner: ubuntu-22.04-arm, platform: linux-arm64 }
          - { runner: macos-15, platform: darwin-arm64 }
          - { runner: windows-2025, platform: win32-x64 }
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
      PORTHOLE_WEB_DIST: web-dist
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: web
          path: web-dist
      - run: rustup toolchain install 1.96 --profile minimal --no-self-update && rustup default 1.96
      - run: cargo run --locked --package xtask -- pack
      - name: Name the files after their platform
        run: |
          cd dist
          mv dsh-porthole.tgz "dsh-porthole-$PLATFORM.tgz"
          for binary in porthole*; do mv "$binary" "porthole-$PLATFORM${binary#porthole}"; done
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.platform }}
          path: dist
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - run: (cd dist && sha256sum -- *) > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --notes-file CHANGELOG.md dist/* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
