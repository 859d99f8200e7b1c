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

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        node: [20, 24]
    # The tests install Debian's packages, which takes root.
    container:
      image: node:${{ matrix.node }}-bookworm
      # An init reaps the processes that tests orphan, Chromium needs shared memory, and bubblewrap namespaces.
      options: --init --shm-size=1g --privileged
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: .ci/run

  # There `npm test` runs the suites that need no tool of Linux's.
  elsewhere:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        system: [windows-2025, macos-15]
    env:
      # Nobody uses a runner's desktop, so the tests may.
      BELAY_TEST_DESKTOP: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: npm test
