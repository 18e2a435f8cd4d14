name: gpu

# Never on pull requests: they would run a stranger's code on the self-hosted runner.
on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  pack:
    runs-on: ubuntu-22.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: cargo xtask gpu-pack
      - uses: actions/upload-artifact@v4
        with:
          name: gpu-pack
          path: target/gpu-pack.tar.gz

  test:
    needs: pack
    # It needs the driver, a CUDA 13.0 toolkit with compute-sanitizer, and no Rust.
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 30
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: gpu-pack
      - run: rm -rf gpu-pack && tar -xf gpu-pack.tar.gz
      - run: sh gpu-pack/run test
      - run: sh gpu-pack/run sanitize
