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
      - run: >-
          pytest -q tests/test_log_reader.py tests/test_saved_logs.py tests/test_ranking.py tests/test_kb.py
          tests/test_markdown.py tests/test_redaction.py tests/model/test_reduce.py
          tests/engines/test_jobs.py::test_a_huge_model_is_failed_only_with_its_real_weights
