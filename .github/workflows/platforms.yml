name: platforms

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  native:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2022, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      RTC_TEST_REQUIRE: cuda-12.9,cuda-13.0
    steps:
      - uses: actions/checkout@v4
      - run: cargo run -p rtc-cli -- toolkit install 12.9 --curand
      - run: cargo run -p rtc-cli -- toolkit install 13.0 --curand
      - run: cargo build -p rtc-tests --no-default-features --example plugin
      - run: cargo test -p rtc-tests -p rtc-cli --no-default-features --no-fail-fast --test compilers --test engine --test cli

  macos:
    runs-on: macos-14
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: cargo build -p rtc-cli -p rtc-build
      - name: Compiling is an error that says why
        run: |
          echo '__global__ void k() {}' > k.cu
          if target/debug/rtc compile k.cu --arch sm_90 2> said; then exit 1; fi
          grep 'do not run on this system' said
