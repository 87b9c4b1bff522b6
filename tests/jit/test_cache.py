import math
import os
from pathlib import Path

import pytest

from tests.helpers import sh

SCRIPT = """
import sys
from sac_cli.jit import plan
import numpy as np

def twice(x):
    return {factor} * x

def double(row):
    row[0] = twice(row[0])

plan.bound(double, row := np.ones(1))()
print(row[0], "numba" in sys.modules)
"""


def run(factor=2):
    """The kernel's result, and whether anything was compiled."""
    env = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").absolute())}
    result, compiled = sh("python", "-c", SCRIPT.format(factor=factor), env=env).stdout.split()
    return float(result), compiled == "True"


def test_a_kernel_is_compiled_again_only_if_it_changes_or_its_file_is_damaged():
    assert [run(), run(), run(3), run()] == [(2, True), (2, False), (3, True), (2, False)]
    for index, file in enumerate(sorted(Path("cache").glob("*/*"))):
        whole = file.read_bytes()
        file.write_bytes(whole[:200] + bytes(len(whole) - 200) if index else b"")
    assert [run(), run()] == [(2, True), (2, False)]


def test_a_cache_that_cannot_be_written_is_done_without():
    Path("cache").touch()
    assert run() == (2, True)


@pytest.mark.parametrize("algo", ["sac_v1", "sac_plus"])
def test_a_second_run_imports_neither_numba_nor_torch(algo):
    script = (
        "import sys; from sac_cli import train\n"
        f"train(algo={algo!r}, total_steps=9, warmup_steps=5, eval=dict(episodes=0))\n"
        "print(sorted(sys.modules.keys() & {'numba', 'torch'}))"
    )
    sh("python", "-c", script)
    assert sh("python", "-c", script).stdout == "[]\n"


def test_kernels_take_their_mathematics_from_one_library_whatever_else_is_loaded():
    script = """
import ctypes, math
import numpy as np
from llvmlite import binding
from sac_cli.jit import plan

def exponential(row):
    row[0] = math.exp(row[0])

rival = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)(lambda _: 0)
binding.add_symbol("expf", ctypes.cast(rival, ctypes.c_void_p).value)
plan.bound(exponential, row := np.ones(1, np.float32))()
print(row[0])
"""
    compiled, cached = (float(sh("python", "-c", script).stdout) for _ in range(2))
    assert compiled == cached == pytest.approx(math.e)
