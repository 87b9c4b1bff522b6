name: Tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: EGL to film MuJoCo, and a virtual screen
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y libegl1 libgl1-mesa-dri xvfb
      - if: runner.os != 'Windows'
        run: make test
      - if: runner.os == 'Windows'
        shell: cmd
        run: |
          python -m venv .venv || exit /b
          .venv\Scripts\pip install --editable .[dev] || exit /b
          .venv\Scripts\pytest -n auto
