#!/usr/bin/env bash
# The tour and then the tests, on Windows' own Python under Wine:
# testbeds/windows.sh FOLDER [ARGUMENTS FOR PYTEST]
# On Debian 12, as root, with micromamba and uv. What it installs in FOLDER is used again.
set -euo pipefail
repository=$(realpath "$(dirname "$0")/..")
mkdir -p "$1" && cd "$1"
export WINEPREFIX=$PWD/prefix WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b" LANG=C.UTF-8
export WINEPATH="Z:$PWD/python;Z:$PWD/python/Library/bin"
export KMP_AFFINITY=disabled # Else torch's OpenMP calls a function that Wine 8 lacks.
program=$PWD/python/python.exe
python() { wine "$program" "$@" 2>&1 | cat; } # It cannot start with its output in a file.

if [ ! -e installed ]; then
  apt-get install -y -qq --no-install-recommends wine wine64 gcc-mingw-w64-x86-64-win32
  winecfg -v win10
  micromamba create -qy -p "$PWD/python" --platform win-64 -c conda-forge python=3.11
  # What is written in Rust or Go wants this library, which Wine 8 lacks.
  x86_64-w64-mingw32-gcc -shared -o prefix/drive_c/windows/system32/bcryptprimitives.dll -x c - -ladvapi32 <<'C'
unsigned char SystemFunction036(void *, unsigned long);
__declspec(dllexport) int ProcessPrng(void *data, unsigned long long size) { return SystemFunction036(data, size); }
C
  uv pip install -q --compile-bytecode --python 3.11 --target python/Lib/site-packages \
    --python-platform windows --requirements "$repository/pyproject.toml" --extra dev pip torch==2.13.0
  touch installed
fi
uv build -q --wheel --out-dir . "$repository"
python -m pip --isolated install -q --no-warn-script-location --no-index --no-deps --force-reinstall ./*.whl
python "$repository/testbeds/tour.py" "$(mktemp -d -p .)"
cd "$repository"
python -m pytest "${@:2}"
