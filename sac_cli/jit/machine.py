"""The CPU that kernels are compiled for, and loading their object code."""

import ctypes
import os

from llvmlite import binding

ENTRY = "kernel"  # The one function of a kernel's object code that is called from outside.

binding.initialize_native_target()
binding.initialize_native_asmprinter()

# Numba's own variables choose another CPU, such as one without AVX-512.
CPU = os.environ.get("NUMBA_CPU_NAME") or str(binding.get_host_cpu_name())
FEATURES = os.environ.get(
    "NUMBA_CPU_FEATURES", "" if CPU == "generic" else binding.get_host_cpu_features().flatten()
)

_C_LIBRARY = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
_INEXACT = "exp", "exp2", "expm1", "log", "log2", "log1p", "pow", "erf", "erfc", "tanh"

_engines: list[binding.ExecutionEngine] = []  # Each owns the memory of a kernel's code.


def vector_lanes() -> int:
    """The floats in a vector register: 16 with AVX-512, 8 with AVX, 4 with SSE or NEON."""
    features = FEATURES.split(",")
    return 16 if "+avx512f" in features else 8 if "+avx" in features else 4


def target_machine() -> binding.TargetMachine:
    target = binding.Target.from_triple(binding.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(CPU, FEATURES, opt=3, reloc=relocation, jit=True)


def load(object_code: bytes) -> int:
    """The address of its entry, which is good for as long as the process lives."""
    # A Windows process has several C libraries, which round differently. Which of them LLVM finds
    # depends on what else has been loaded, so the same seed would not give the same bits.
    for name in (*_INEXACT, *(f"{name}f" for name in _INEXACT)):
        binding.add_symbol(name, ctypes.cast(getattr(_C_LIBRARY, name), ctypes.c_void_p).value)
    _engines.append(
        engine := binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
    )
    engine.add_object_file(binding.ObjectFileRef.from_data(object_code))
    engine.finalize_object()
    return int(engine.get_function_address(ENTRY))
