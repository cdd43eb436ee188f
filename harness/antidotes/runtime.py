"""Antidotes for autograd, fake tensors and AOTAutograd's runtime."""

import contextlib
import functools
import itertools
import weakref
from collections.abc import Iterator
from typing import Any

import torch
import torch.utils.checkpoint
from torch._functorch._aot_autograd import runtime_wrappers
from torch._inductor.output_code import RegionalOutputCode
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd.function import BackwardCFunction
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from harness.antidotes.patching import Patch, around, together


def tangents_behind(backward: torch.fx.GraphModule) -> list[set[int]]:
    """For each gradient, the positions of the tangents that it is computed from."""
    behind: dict[Any, set[int]] = {}
    for position, node in enumerate(backward.graph.nodes):
        own = {position} if node.op == "placeholder" and node.name.startswith("tangents") else set()
        behind[node] = own.union(*(behind[each] for each in node.all_input_nodes))
    return [behind.get(each, set()) for each in backward.graph.output_node().args[0]]  # type: ignore[union-attr]


def zeros_for_no_gradient() -> Patch:
    """A gradient is None if every tangent behind it is one that autograd had to make up."""
    absent: list[bool] = []
    made_up: dict[int, Any] = {}  # by id; holding them keeps each id their own

    def note_absent(tangents: Any) -> None:
        absent[:] = [each is None for each in tangents]

    def save(original: Any, *args: Any) -> Any:
        context, _ = args[-2:]
        context.register_prehook(note_absent)
        return original(*args)

    def generate_save(original: Any, *args: Any) -> Any:
        return functools.partial(save, original(*args))

    def apply(original: Any, context: Any, tangents: list[Any]) -> Any:
        made_up.clear()
        made_up.update({id(each): each for each in itertools.compress(tangents, absent) if each is not None})
        absent.clear()
        return original(context, tangents)

    def lay_out(original: Any, tangent: Any, *args: Any) -> Any:
        copy = original(tangent, *args)
        if id(tangent) in made_up:
            made_up[id(copy)] = copy
        return copy

    def get_backward(original: Any, compiler: Any, **kwargs: Any) -> Any:
        graph = getattr(compiler.lazy_backward_info, "bw_module", None)
        if not made_up or graph is None:
            return original(compiler, **kwargs)
        behind, compiled = tangents_behind(graph), original(compiler, **kwargs)

        def backward(arguments: list[Any]) -> list[Any]:
            missing = {position for position, each in enumerate(arguments) if id(each) in made_up}
            made_up.clear()
            gradients = runtime_wrappers.call_func_at_runtime_with_args(compiled, arguments, steal_args=True)
            return [None if sources and sources <= missing else each for each, sources in zip(gradients, behind)]

        backward._boxed_call = True  # type: ignore[attr-defined]
        return backward

    if hasattr(runtime_wrappers, "_codegen_save_from_forward"):  # in newer versions
        saving = around(runtime_wrappers, "_codegen_save_from_forward", generate_save)
    else:
        saving = around(runtime_wrappers._AutogradSavedState, "save_from_forward", save)
    return together(
        saving,
        around(runtime_wrappers, "coerce_to_expected_memory_format", lay_out),
        around(BackwardCFunction, "apply_boxed", apply),
        around(runtime_wrappers._AutogradBackwardCompiler, "get_or_compile", get_backward),
    )


def _made_real(fake: Any) -> Any:
    """At the sizes that were traced: a tensor of ones, a number, or None for a number that depends on data."""
    if isinstance(fake, (torch.SymInt, torch.SymFloat, torch.SymBool)):
        return fake.node.hint
    if not torch.is_tensor(fake):
        return fake
    sizes, strides = _at_traced_sizes(fake.shape), _at_traced_sizes(fake.stride())
    length = 1 + sum(max(size - 1, 0) * stride for size, stride in zip(sizes, strides))
    return torch.ones(length, dtype=fake.dtype).as_strided(sizes, strides)


def _at_traced_sizes(numbers: Any) -> list[Any]:
    return list(map(_made_real, numbers))


def _is_worth_running(op: Any, operands: list[torch.Tensor]) -> bool:
    """Made-up values must do no harm, as an index or a draw might. With contiguous operands, layouts agree."""
    is_plain = op.namespace == "aten" and not (op.is_view or op._schema.is_mutable)
    if not is_plain or torch.Tag.nondeterministic_seeded in op.tags:
        return False
    if not all(each.is_cpu and each.layout == torch.strided and each.is_floating_point() for each in operands):
        return False
    strides = [_at_traced_sizes(each.stride()) for each in operands]
    return any(None not in each and (0 in each or each != sorted(each, reverse=True)) for each in strides)


def traced_strides_differ() -> Patch:
    """A fake result is laid out as the kernel lays out its result for such operands."""

    def laid_out_as(fake: Any, real: Any) -> Any:
        # A backward's kernel gives None for a gradient that nobody asked for, where its decomposition may give one.
        if not (torch.is_tensor(fake) and torch.is_tensor(real)) or _at_traced_sizes(fake.shape) != list(real.shape):
            return fake
        strides = zip(real.shape, real.stride(), _at_traced_sizes(fake.stride()))
        if all(size < 2 or wanted == given for size, wanted, given in strides):
            return fake
        return torch.empty_permuted(fake.shape, real.dim_order(), dtype=fake.dtype, device=fake.device)

    def dispatch(original: Any, mode: Any, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = original(mode, op, types, args, kwargs or {})
        operands = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        if not (isinstance(op, torch._ops.OpOverload) and _is_worth_running(op, operands)):
            return result
        try:
            with torch._C._DisableTorchDispatch():
                real_args, real_kwargs = tree_map(_made_real, (args, kwargs or {}))
                real = op(*real_args, **real_kwargs)
        except Exception:  # such as for a size that depends on data
            return result
        with mode:
            return tuple(map(laid_out_as, result, real)) if isinstance(result, tuple) else laid_out_as(result, real)

    return around(FakeTensorMode, "dispatch", dispatch)


class KeptDraws(TorchDispatchMode):
    """The first run keeps what each random op gives, and a later one hands that out again."""

    supports_higher_order_operators = True

    def __init__(self, draws: list[Any], replaying: bool) -> None:
        super().__init__()
        self.draws, self.replay = draws, iter(draws) if replaying else None

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.Tag.nondeterministic_seeded not in getattr(op, "tags", ()) or "attention" in op.name():
            return op(*args, **(kwargs or {}))
        if self.replay:
            kept = next(self.replay)
            return args[0].copy_(kept) if op._schema.is_mutable else kept
        result = op(*args, **(kwargs or {}))
        self.draws.append(torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, result))
        return result


def make_fx_checkpointed_draw() -> Patch:
    """While `make_fx` traces, a checkpointed block keeps its draws, for the graph cannot rewind the generator."""
    draws: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()

    @contextlib.contextmanager
    def hooks_and_mode(hooks: Any, frame: Any, replaying: bool) -> Iterator[None]:
        tracing_a_step = get_proxy_mode() and torch.compiler._is_non_strict_tracing()
        with hooks, KeptDraws(draws.setdefault(frame, []), replaying) if tracing_a_step else contextlib.nullcontext():
            yield

    def first_run(original: Any, frame: Any) -> Patch:
        return hooks_and_mode(original(frame), frame, replaying=False)

    def later_run(original: Any, frame: Any, *args: Any) -> Patch:
        return hooks_and_mode(original(frame, *args), frame(), replaying=True)

    return together(
        around(torch.utils.checkpoint, "_checkpoint_hook", first_run),
        around(torch.utils.checkpoint, "_recomputation_hook", later_run),
    )


def reload_local_module() -> Patch:
    """A backward node's stack of modules is left out of a pickle, as a forward node's is."""

    def prepare(original: Any, code: Any) -> None:
        keeps = code._node_metadata_key_filter
        code._node_metadata_key_filter = keeps and (lambda key: key != "fwd_nn_module_stack" and keeps(key))
        try:
            original(code)
        finally:
            code._node_metadata_key_filter = keeps

    return around(RegionalOutputCode, "prepare_for_serialization", prepare)
