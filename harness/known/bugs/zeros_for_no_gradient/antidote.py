import functools
import itertools
from typing import Any

import torch
import torch.utils.checkpoint
from torch._functorch._aot_autograd import runtime_wrappers
from torch.autograd.function import BackwardCFunction

from harness.known.patches.patching import Patch, around, together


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
