# Builds and tests the command on all three systems. It has been checked with actionlint, but not yet run.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95.0 && cargo build --release --locked

      - name: Install Mesa
        if: runner.os == 'Linux'
        run: source tests/apt.sh && apt_install libegl1 libegl-mesa0 libgl1-mesa-dri
      # The runners have no GPU, and Windows's own renderer stops at OpenGL 1.1.
      - name: Install Mesa
        if: runner.os == 'Windows'
        run: |
          /c/msys64/usr/bin/pacman --sync --refresh --noconfirm mingw-w64-ucrt-x86_64-mesa
          mkdir -p target/release/deps
          cp /c/msys64/ucrt64/bin/*.dll target/release/
          cp /c/msys64/ucrt64/bin/*.dll target/release/deps/

      - run: cargo test --release --locked --test portable
      - run: target/release/fragconv selftest
      - uses: actions/upload-artifact@v4
        with:
          name: fragconv-${{ runner.os }}-${{ runner.arch }}
          path: |
            target/release/fragconv
            target/release/fragconv.exe
            LICENSE
