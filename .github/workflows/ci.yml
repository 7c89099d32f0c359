name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # constraints.txt pins the packages of 3.11. The other job meets their newest releases, as a new user does.
        python: ["3.11", "3.13"]
    continue-on-error: ${{ matrix.python != '3.11' }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make cpu-torch
      - run: .ci/run

  other-systems:
    name: ${{ matrix.system }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
    continue-on-error: true # Until they have been seen to pass.
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install '.[onnx,dev]'
      - run: calotype doctor --device cpu
      - run: calotype demo
      - run: pytest tests/media tests/nn tests/test_every_recipe.py
