name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: 0
  LIBRARIES: -p spinpark-core -p spinpark-sync -p spinpark-channel -p spinpark-tokio -p spinpark-tuner -p spinpark

defaults:
  run:
    shell: bash

jobs:
  # The image's Rust is the minimum version, and .ci/run wants root on Debian.
  everything:
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup update --no-self-update stable && rustup default stable
      - run: xargs cargo test --locked --no-fail-fast -p spinpark-tests <<<"$LIBRARIES"
      # Optimised code reorders more, which matters most on Arm.
      - run: xargs cargo test --locked --no-fail-fast --release --tests <<<"$LIBRARIES"
      - run: cargo run --locked --release -- demo --seconds 3

  install:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: rustup update --no-self-update stable && rustup default stable
      - run: scripts/check-install
      - run: .ci/checks/api all

  # The examples use each primitive, and are short enough for an interpreter. The portable back end
  # needs no system call that Miri lacks.
  miri:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      MIRIFLAGS: -Zmiri-disable-isolation -Zmiri-num-cpus=4
      RUSTFLAGS: --cfg spinpark_portable
      RUSTDOCFLAGS: --cfg spinpark_portable
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install nightly --profile minimal --component miri,rust-src
      - run: cargo +nightly miri test --locked --doc -p spinpark-core -p spinpark-sync -p spinpark-channel
      - run: cargo +nightly miri test --locked --lib -p spinpark-core queue
