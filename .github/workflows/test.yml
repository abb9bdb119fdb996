name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt

      - name: Install as a user does, and find a law outside the checkout
        run: |
          python -m pip install --constraint constraints.txt .
          cd "$RUNNER_TEMP"
          lawsmith discover "$GITHUB_WORKSPACE/examples/planets.csv" --target 'period (days)'

      - name: Take torch without CUDA
        if: runner.os == 'Linux'
        run: python -m pip install --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu --no-deps torch
      - name: Install every extra
        run: python -m pip install --constraint constraints.txt '.[dev]'

      - name: Lint
        if: runner.os == 'Linux'
        run: |
          ruff check .
          ruff format --check .
          mypy
          lint-imports
      - name: Test
        run: |
          python -c 'from lawsmith.tools.runtime.kernel_loading import ensure_kernels; ensure_kernels()'
          pytest --numprocesses auto --dist worksteal
