# Checked with actionlint. It has not run on GitHub.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Allow user namespaces, which the tests make for their networks too
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the programs that the tests drive
        run: |
          tools="$HOME/.cache/graphcycle-dev"
          sudo env "PATH=$PATH" GRAPHCYCLE_TEST_TOOLS="$tools" sh tests/install-tools.sh
          sudo chown -R "$USER" "$HOME/.cache"
      - run: make test

  macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: make .venv/dev tools demo
      - name: Build the plugin from its pins
        run: plugin/launch --version
      # Without CI, a test that needs a program of Linux's skips.
      - name: Run the rules, the journal, Seatbelt and whole cycles
        run: >-
          env -u CI .venv/bin/pytest -n 3 tests/rules tests/journal tests/runs
          tests/workspace/test_checks.py tests/workspace/test_process.py
