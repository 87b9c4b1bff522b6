"""From a kernel's Python to object code that needs nothing of Numba's when it runs."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core.registry import cpu_target

from sac_cli.jit import kernels, vectors
from sac_cli.jit.kernels import Kind
from sac_cli.jit.machine import ENTRY, target_machine

# Kernels allocate nothing, so they need no reference counts.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True}
_WORD = ir.IntType(64)

# Numba reports an exception by taking the GIL. With a trap there, all its helpers fall away.
_NO_EXCEPTIONS = """
declare void @llvm.trap()
define void @numba_gil_ensure(i32* %state) noreturn {
  call void @llvm.trap()
  unreachable
}"""


def object_code(function: Callable[..., None], kinds: Sequence[Kind], regroup_sums: bool) -> bytes:
    typed = [
        types.Array(numba.from_dtype(np.dtype(name)), ndim, "C") if ndim else getattr(types, name)
        for name, ndim in kinds
    ]
    options = _OPTIONS | {"fastmath": {"reassoc", "nsz"} if regroup_sums else False}
    compiled = numba.cfunc(types.void(*typed), **options)(_with_its_helpers(function))
    module = binding.parse_assembly(compiled.inspect_llvm())
    for addition in (str(_entry(compiled.native_name, typed)), _NO_EXCEPTIONS):
        module.link_in(binding.parse_assembly(addition))
    _drop_what_is_never_called(module)
    return bytes(target_machine().emit_object(module))


def _with_its_helpers(function: Any) -> FunctionType:
    scope = dict(function.__globals__)
    for name in function.__code__.co_names:
        if inspect.isfunction(value := scope.get(name)):
            scope[name] = numba.njit(inline="always")(_with_its_helpers(value))
        elif value is kernels.vectors:
            scope[name] = vectors
    return FunctionType(function.__code__, scope, closure=function.__closure__)


def _entry(callee: str, typed: Sequence[Any]) -> ir.Module:
    """`void kernel(int64 *words)`, which makes the arguments from their words."""
    module = ir.Module()
    entry = ir.Function(module, ir.FunctionType(ir.VoidType(), [_WORD.as_pointer()]), ENTRY)
    builder = ir.IRBuilder(entry.append_basic_block())
    words = (builder.load(builder.gep(entry.args[0], [_WORD(index)])) for index in count())
    arguments = [_argument(builder, each, words) for each in typed]
    signature = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
    builder.call(ir.Function(module, signature, callee), arguments)
    builder.ret_void()
    return module


def _argument(builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    first, context = next(words), cpu_target.target_context
    if kind == types.int64:
        return first
    if kind == types.float32:
        return builder.bitcast(builder.trunc(first, ir.IntType(32)), ir.FloatType())
    array, item = context.make_array(kind)(context, builder), np.dtype(str(kind.dtype)).itemsize
    shape, strides = [next(words) for _ in range(kind.ndim)], [_WORD(item)]
    for size in reversed(shape[1:]):
        strides.insert(0, builder.mul(size, strides[0]))
    data = builder.inttoptr(first, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=item, meminfo=None
    )
    return array._getvalue()


def _drop_what_is_never_called(module: binding.ModuleRef) -> None:
    for function in module.functions:
        if not function.is_declaration and function.name != ENTRY:
            function.linkage = "internal"
    passes = binding.create_new_module_pass_manager()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    tuning = binding.create_pipeline_tuning_options()
    passes.run(module, binding.create_pass_builder(target_machine(), tuning))
    needed = [each.name for each in module.functions if each.is_declaration]
    assert not any(name.startswith(("numba_", "NRT_")) for name in needed), needed
