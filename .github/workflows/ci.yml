name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  patterns:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -e .
      - run: trt-triage pattern check

  tests:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: ["3.10", "3.13"]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/run

  lowest:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.10"
      - run: pip install uv
      - run: bash .ci/lowest

  # The whole suite needs a POSIX shell. These tests read logs, drive the embedded engine and reduce models.
  windows:
    runs-on: windows-latest
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -e ".[models]" pytest hypothesis markdown-it-py
      - run: trt-triage doctor
      - run: pytest -q tests/log/test_{reader,saved_logs}.py tests/render tests/match/test_ranking.py tests/catalog/test_kb.py tests/reduce/test_reducer.py
      # In this one the worker imports numpy in the middle of a job.
      - run: pytest -q tests/engines/test_jobs.py -k failed_only_with_its_real_weights
