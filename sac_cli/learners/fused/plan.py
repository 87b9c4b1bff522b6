"""Running a fixed list of kernel calls as one call.

With small networks an update is 70 kernels of a few microseconds each, and going back to Python
between them would cost a tenth of the step. So a plan writes the calls, with the addresses and
shapes of their arguments as constants, into one machine function.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import binding, ir


class Step(NamedTuple):
    kernel: Any
    arguments: tuple[Any, ...]


def bind(kernel: Callable[..., None], *arguments: Any) -> Step:
    """A call for later. Its arrays may change their contents, but must not move."""
    return Step(kernel, tuple(np.float32(a) if isinstance(a, float) else a for a in arguments))


class Plan:
    """Call it to run the steps, without the GIL."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps  # They keep the arrays alive.
        module = ir.Module()
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), []), "plan")
        builder = ir.IRBuilder(function.append_basic_block())
        for step in steps:
            _emit_call(builder, step)
        builder.ret_void()
        machine = binding.Target.from_default_triple().create_target_machine(opt=0, jit=True)
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(str(module)), machine)
        self._engine.finalize_object()
        self._function = ctypes.CFUNCTYPE(None)(self._engine.get_function_address("plan"))

    def __call__(self) -> None:
        self._function()


def _emit_call(builder: Any, step: Step) -> None:
    kinds = tuple(map(numba.typeof, step.arguments))
    compiled = step.kernel.overloads[kinds]  # Fails unless the types are exactly the kernel's.
    context, description = compiled.target_context, compiled.fndesc
    address = compiled.library.get_pointer_to_function(description.llvm_func_name)
    signature = context.call_conv.get_function_type(description.restype, kinds)
    # Numba's convention: room for a result and for an exception, which kernels do not have, and
    # then the arguments, field by field.
    room = [builder.alloca(kind.pointee) for kind in signature.args[:2]]
    fields = [field for argument in step.arguments for field in _fields(argument)]
    values = [
        _pointer(field, kind) if isinstance(kind, ir.PointerType) else kind(field)
        for kind, field in zip(signature.args[2:], fields, strict=True)
    ]
    builder.call(builder.inttoptr(ir.IntType(64)(address), signature.as_pointer()), room + values)


def _fields(argument: Any) -> tuple[Any, ...]:
    if not isinstance(argument, np.ndarray):
        return (np.asarray(argument).item(),)
    owners = 0, 0  # For reference counts, which kernels do not keep.
    sizes = argument.size, argument.itemsize
    return *owners, *sizes, argument.ctypes.data, *argument.shape, *argument.strides


def _pointer(address: int, kind: Any) -> Any:
    return ir.IntType(64)(address).inttoptr(kind)
