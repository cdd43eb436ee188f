"""Inductor's Triton kernels without a GPU, in Triton's interpreter. It and numpy are imported only on use."""

import ast
import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch


@contextlib.contextmanager
def interpreting_triton() -> Iterator[None]:
    import numpy
    from torch._inductor.codegen.wrapper import PythonWrapperCodegen
    from torch._inductor.runtime import triton_helpers
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner
    from triton.language import standard
    from triton.runtime import interpreter, jit

    def call_a_helper(helper: Any, *args: Any, **kwargs: Any) -> Any:
        return interpreter.InterpretedFunction(helper.fn).rewrite()(*args, **kwargs)

    jit.mangle_type(0)  # this imports more of Triton, which must see its language unpatched
    builder, unchecked = interpreter.InterpreterBuilder, interpreter.InterpreterOptions(sanitize_overflow=False)
    with (
        mock.patch.dict(os.environ, TRITON_INTERPRET="1"),
        torch._inductor.config.patch(cpu_backend="triton"),
        # Triton's own helpers were defined for a GPU, when it was imported.
        mock.patch.object(jit.JITFunction, "__call__", call_a_helper),
        mock.patch.object(interpreter.InterpretedFunction, "__call__", call_a_helper),
        mock.patch.object(interpreter.ASTTransformer, "visit_UnaryOp", not_for_each_element, create=True),
        mock.patch.object(builder, "cast_impl", rounding_bfloat16(builder.cast_impl)),
        mock.patch.object(torch.utils._triton, "triton_hash_with_backend", lambda: "interpreter"),
        mock.patch.object(triton_helpers, "set_driver_to_cpu", lambda: None),
        # There is nothing to tune, and the trial runs would index with random numbers.
        mock.patch.object(PythonWrapperCodegen, "generate_and_run_autotune_block", lambda wrapper: None),
        mock.patch.object(CachingAutotuner, "run", in_few_blocks(with_typed_floats(CachingAutotuner.run))),
        # Inductor compiles its kernels without these assertions too.
        mock.patch.object(interpreter.interpreter_builder, "options", unchecked),
        mock.patch.multiple(triton_helpers.libdevice, create=True, **libdevice_functions()),
        mock.patch.object(interpreter.ReduceOps, "generic_reduce", reduce_by_halves),
        numpy.errstate(all="ignore"),
    ):
        builtins = interpreter._patch_lang(standard.zeros.fn)  # once, and not for each call of a helper
        try:
            yield
        finally:
            builtins.restore()


def not_for_each_element(transformer: Any, node: ast.UnaryOp) -> ast.expr:
    """As Triton's compiler has it. In the interpreter it is Python's `not`, for which a whole block is true."""
    transformer.generic_visit(node)
    return ast.Compare(node.operand, [ast.Eq()], [ast.Constant(False)]) if isinstance(node.op, ast.Not) else node


def in_few_blocks(run: Callable[..., Any]) -> Callable[..., Any]:
    """The interpreter takes one block after the other, so they are made larger, as tuning may make them on a GPU."""

    def run_in_few_blocks(kernel: Any, *args: Any, **kwargs: Any) -> Any:
        sizes = kernel.configs[0].kwargs
        for axis, length in (kernel.size_hints or {}).items():
            name = f"{axis.upper()}BLOCK"
            if name in sizes:
                sizes[name] = max(sizes[name], min(length // 4, 1024))
        return run(kernel, *args, **kwargs)

    return run_in_few_blocks


def with_typed_floats(run: Callable[..., Any]) -> Callable[..., Any]:
    """Inductor passes a tensor with no dimensions as a Python number, which the interpreter takes for float32."""
    import numpy
    from triton import language as tl
    from triton.runtime.interpreter import TensorHandle

    def typed(value: Any, kind: str) -> Any:
        if kind != "fp64":
            return value
        return tl.tensor(TensorHandle(numpy.array([value], dtype="float64"), tl.float64), tl.float64)

    def run_typed(kernel: Any, *args: Any, **kwargs: Any) -> Any:
        return run(kernel, *map(typed, args, kernel.triton_meta["signature"].values()), **kwargs)

    return run_typed


def reduce_by_halves(reduction: Any, blocks: Any) -> list[Any]:
    """In a tree, as a GPU does. The interpreter goes element by element, a thousand times more slowly."""
    import numpy

    blocks, axis = reduction.unravel(blocks, reduction.axis)
    while blocks[0].handle.data.shape[axis] > 1:
        halves = [
            reduction.to_tensor(numpy.split(each.handle.data, 2, axis)[half], each.dtype)
            for half in (0, 1)
            for each in blocks
        ]
        combined = reduction.combine_fn(*halves)
        blocks = combined if isinstance(combined, tuple) else (combined,)
    arrays = [each.handle.data if reduction.keep_dims else each.handle.data.squeeze(axis) for each in blocks]
    return [reduction.to_tensor(array, each.dtype) for array, each in zip(arrays, blocks)]


def rounding_bfloat16(cast: Callable[..., Any]) -> Callable[..., Any]:
    """The interpreter holds one as its bits. It truncates where a GPU rounds, and reads those bits as an integer."""
    from triton import language as tl
    from triton.runtime.interpreter import TensorHandle

    def rounding_cast(builder: Any, source: Any, to: Any) -> Any:
        if source.dtype.scalar == tl.bfloat16:
            source = TensorHandle((source.data.astype("uint32") << 16).view("float32"), tl.float32)
        if to.scalar != tl.bfloat16:
            return cast(builder, source, to)
        rounded = torch.from_numpy(source.data.astype("float32")).bfloat16()
        return TensorHandle(rounded.view(torch.uint16).numpy(), tl.bfloat16)

    return rounding_cast


def libdevice_functions() -> dict[str, Any]:
    """The GPU's maths library, which the interpreter lacks, made of eager's ops."""
    names = "acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc erfinv exp exp2 expm1 floor fmod"
    names += " hypot isinf isnan ldexp lgamma log log10 log1p log2 nextafter pow rsqrt signbit sin sinh sqrt tan tanh"
    functions = {name: getattr(torch, name) for name in [*names.split(), "trunc"]}
    functions.update(nearbyint=torch.round, mul_rn=torch.mul, rcp_rn=torch.reciprocal, erfcx=torch.special.erfcx)
    functions.update(fma=lambda a, b, c: (a.double() * b + c).to(a.dtype), llrint=lambda x: x.round().long())
    return {name: on_blocks(function) for name, function in functions.items()}


def on_blocks(function: Callable[..., torch.Tensor]) -> Callable[..., Any]:
    def call(*operands: Any) -> Any:
        from triton import language as tl
        from triton.runtime.interpreter import TensorHandle, interpreter_semantic

        blocks = [interpreter_semantic.to_tensor(each) for each in operands]
        blocks = [each.to(tl.float32) if each.dtype == tl.bfloat16 else each for each in blocks]
        data = function(*(torch.from_numpy(each.handle.data.copy()) for each in blocks)).numpy()
        dtype = tl.int1 if data.dtype == bool else getattr(tl, data.dtype.name)
        is_a_block = any(each.type.is_block() for each in blocks)
        return tl.tensor(TensorHandle(data, dtype), tl.block_type(dtype, list(data.shape)) if is_a_block else dtype)

    return call
