#!/usr/bin/env bash
# On ARM64 under QEMU: the lockstep tests, and a run that was begun here. testbeds/arm64.sh FOLDER
# On Debian 12, as root, with micromamba and sac-train. What it installs in FOLDER is used again.
set -euo pipefail
repository=$(realpath "$(dirname "$0")/..")
mkdir -p "$1" && cd "$1"

if [ ! -e installed ]; then
  apt-get install -y -qq qemu-user-static libc6-arm64-cross libstdc++6-arm64-cross
  micromamba create -qy -p "$PWD/python" --platform linux-aarch64 -c conda-forge python=3.11
  python3 -m pip wheel -q -w wheels antlr4-python3-runtime==4.9.3
  python3 -m pip wheel -q -w wheels --no-deps "$repository"
  # This torch has a build for the CPU alone.
  python3 -m pip install -q --target packages --only-binary=:all: --find-links wheels \
    --python-version 3.11 --platform=manylinux{2014,_2_24,_2_26,_2_27,_2_28}_aarch64 --no-deps torch==2.9.1
  python3 -m pip install -q --target packages --only-binary=:all: --find-links wheels \
    --python-version 3.11 --platform=manylinux{2014,_2_24,_2_26,_2_27,_2_28}_aarch64 \
    pytest hypothesis sympy networkx fsspec \
    $(unzip -p wheels/sac_cli*.whl '*/METADATA' | sed -n '/torch\|;/!s/^Requires-Dist: //p')
  touch installed
fi
cache=$PWD/cache
arm=(env PYTHONPATH="$repository:$PWD/packages" NUMBA_CACHE_DIR="$cache" NUMBA_CPU_NAME=neoverse-n1
  NUMBA_CPU_FEATURES=+neon qemu-aarch64-static -cpu neoverse-n1 -L /usr/aarch64-linux-gnu "$PWD/python/bin/python3.11")

run=$(mktemp -d -p .)/run
sac-train networks=[16,16] batch_size=16 warmup_steps=100 total_steps=250 eval.episodes=1 out="$run"
"${arm[@]}" -m sac_cli.cli.train resume="$run" total_steps=400
"${arm[@]}" -m pytest -q -c /dev/null -p no:cacheprovider --rootdir "$repository" --import-mode=importlib \
  "$repository/tests/learners/test_lockstep.py" "${@:2}"

# NEON's multiply-add of four floats, `fmla v.4s`, must be in the matrix product.
python3 - "$cache" <<'P'
import pathlib, struct, sys
for file in pathlib.Path(sys.argv[1]).glob("*/product-*"):
    code = file.read_bytes()
    words = [word for (word,) in struct.iter_unpack("<I", code[: len(code) // 4 * 4])]
    found = sum(w & 0xFFE0FC00 == 0x4E20CC00 or w & 0xFFC0F400 == 0x4F801000 for w in words)
    print(file.name, "has", found, "NEON multiply-adds")
    assert found
P
