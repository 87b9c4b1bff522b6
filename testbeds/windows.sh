#!/usr/bin/env bash
# The tour on Windows' own Python, under Wine: testbeds/windows.sh FOLDER
# On Debian 12, as root, with micromamba. What it installs in FOLDER is used again.
set -euo pipefail
repository=$(realpath "$(dirname "$0")/..")
mkdir -p "$1" && cd "$1"
export WINEPREFIX=$PWD/prefix WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b" LANG=C.UTF-8
export WINEPATH="Z:$PWD/python;Z:$PWD/python/Library/bin"

if [ ! -e installed ]; then
  apt-get install -y -qq --no-install-recommends wine wine64 gcc-mingw-w64-x86-64-win32
  winecfg -v win10
  micromamba create -qy -p "$PWD/python" --platform win-64 -c conda-forge python=3.11
  # Extensions written in Rust want this library, which Wine 8 lacks.
  x86_64-w64-mingw32-gcc -shared -o python/bcryptprimitives.dll -x c - -ladvapi32 <<'C'
unsigned char SystemFunction036(void *, unsigned long);
__declspec(dllexport) int ProcessPrng(void *data, unsigned long long size) { return SystemFunction036(data, size); }
C
  wine python/python.exe -m ensurepip | cat
  # Linux's pip fetches, but it would choose each package's dependencies for Linux.
  fetch=(python3 -m pip download -q -d wheels --platform win_amd64 --python-version 3.11)
  python3 -m pip wheel -q -w wheels antlr4-python3-runtime==4.9.3
  python3 -m pip wheel -q -w wheels --no-deps "$repository"
  "${fetch[@]}" --only-binary=:all: --no-deps torch==2.13.0
  "${fetch[@]}" --only-binary=:all: --find-links wheels colorama mslex sympy networkx fsspec onnx \
    onnxruntime setuptools $(unzip -p wheels/sac_cli*.whl '*/METADATA' | sed -n '/torch\|;/!s/^Requires-Dist: //p')
  touch installed
fi
python3 -m pip wheel -q -w wheels --no-deps "$repository"
install=(wine python/python.exe -m pip --isolated install -q --no-warn-script-location --no-index --find-links wheels)
"${install[@]}" 'sac-cli[export]' 2>&1 | cat
"${install[@]}" --force-reinstall --no-deps sac-cli 2>&1 | cat
wine python/python.exe "$repository/testbeds/tour.py" "$(mktemp -d -p .)" 2>&1 | cat
