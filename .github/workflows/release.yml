# Builds and tests the command on all three systems and for ARM, and publishes the app for browsers. It has been checked
# with actionlint, but not yet run.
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
        system: [ubuntu-24.04, ubuntu-24.04-arm, windows-latest, macos-latest]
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

  # For a Raspberry Pi with a 32-bit system. Debian 12's C library is old enough for those.
  armv7:
    runs-on: ubuntu-24.04
    container: rust:1.95.0-bookworm
    env:
      TARGET: armv7-unknown-linux-gnueabihf
    steps:
      - uses: actions/checkout@v4
      - run: rustup component add rust-src && rustup target add "$TARGET"
      - run: tests/wide/arm armhf
      - run: cargo build --release --locked --target "$TARGET"
        env:
          CARGO_TARGET_ARMV7_UNKNOWN_LINUX_GNUEABIHF_LINKER: arm-linux-gnueabihf-gcc
          # With 32 bits, a product that no limit has caught must not wrap into a wrong result.
          CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS: "true"
      - uses: actions/upload-artifact@v4
        with:
          name: fragconv-Linux-ARMv7
          path: |
            target/${{ env.TARGET }}/release/fragconv
            LICENSE

  web:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95.0 && rustup component add rust-src
      - run: bindings/web/build web && npm pack ./web
      - run: node --test --test-name-pattern=^quick bindings/web/tests/library.test.mjs
        env:
          CHROMIUM: /usr/bin/google-chrome
          ANGLE: swiftshader
          FRAGCONV_WEB: web
      - uses: actions/upload-artifact@v4
        with:
          name: fragconv-npm
          path: fragconv-*.tgz
      - uses: actions/upload-pages-artifact@v3
        with:
          path: web/app

  pages:
    needs: web
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.publish.outputs.page_url }}
    steps:
      - id: publish
        uses: actions/deploy-pages@v4
