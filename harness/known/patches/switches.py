"""Switching off one part of torch, by a name such as `post_grad.addmm`, `decomposition.elu` or `lowering.sum`."""

import contextlib
import functools
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._inductor import decomposition, ir, lowering, pattern_matcher
from torch._inductor.graph import GraphLowering
from torch._inductor.virtualized import V
from torch.fx.passes.graph_transform_observer import GraphTransformObserver
from torch.utils._ordered_set import OrderedSet

from harness.known.patches.patching import Patch, around, together

# Gets a part's name, its kind and its function, and then how to run it and how to do without it.
Through = Callable[[str, str, Any, Callable[[], Any], Callable[[], Any]], Any]


def without(*names: str) -> Patch:
    return intercepting(lambda name, kind, function, run, skip: skip() if name in names else run())


def intercepting(through: Through) -> Patch:
    kinds = _rules, _passes, _steps, _decompositions, _lowerings, _liberties
    return together(*(each(through) for each in kinds))


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__name__", type(function).__name__)
    return f"{function.__module__.rpartition('.')[2]}.{name}"


def rule_of(entry: Any) -> Any:
    """The function that an entry of the pattern matcher is named after."""
    handler = getattr(entry, "handler", None)
    return handler or inspect.getclosurevars(entry.extra_check).nonlocals.get("search_fn", entry.extra_check)


def _rules(through: Through) -> Patch:
    def apply(original: Any, entry: Any, *args: Any) -> Any:
        rule = rule_of(entry)
        return through(name_of(rule), "rule", rule, lambda: original(entry, *args), lambda: None)

    return together(*(around(each, "apply", apply) for each in pattern_matcher.PatternEntry.__subclasses__()))


def _passes(through: Through) -> Patch:
    def apply(original: Any, observer: Any, function: Any) -> Any:
        name = name_of(function)
        if name.endswith("<lambda>"):
            name = name.replace("<lambda>", observer.passname)
        if name == "pattern_matcher.apply":  # whose rules are parts of their own
            return original(observer, function)
        run = functools.partial(original, observer, function)
        run.graph = observer.gm.graph  # type: ignore[attr-defined]
        return through(name, "pass", function, run, lambda: None)

    return together(*(around(GraphTransformObserver, each, apply) for each in ("apply_gm_pass", "apply_graph_pass")))


def _steps(through: Through) -> Patch:
    """Functions that a pass, the scheduler or the code generator calls, each with what can take its place."""
    steps = [
        ("step", "torch._inductor.fx_passes.joint_graph", "remove_no_ops", lambda *args: None),
        ("step", "torch._inductor.fx_passes.joint_graph", "remove_redundant_views", lambda *args: None),
        ("step", "torch._inductor.fx_passes.reinplace", "reinplace_inplaceable_ops_core", lambda *args: None),
        ("step", "torch._functorch.partitioners", "fx_graph_cse", lambda graph, *args: graph),
        ("scheduler", "torch._inductor.codegen.wrapper:PythonWrapperCodegen", "can_reuse", lambda *args: False),
        ("scheduler", "torch._inductor.scheduler:Scheduler", "dead_node_elimination", lambda *args: None),
        ("scheduler", "torch._inductor.scheduler:Scheduler", "fuse_nodes", lambda scheduler, nodes: nodes),
        ("scheduler", "torch._inductor.codegen.cpp:CppKernel", "decide_parallel_depth", _on_one_thread),
        ("codegen", "torch._inductor.codegen.cpp:TilingSelect", "select_tiling", lambda *args: ([], [])),
    ]

    def call(kind: str, instead: Any, original: Any, *args: Any, **kwargs: Any) -> Any:
        return through(name_of(original), kind, original, lambda: original(*args, **kwargs), lambda: instead(*args))

    owners = {path: pkgutil.resolve_name(path) for _, path, _, _ in steps}
    present = [each for each in steps if hasattr(owners[each[1]], each[2])]
    return together(
        *(around(owners[path], name, functools.partial(call, kind, new)) for kind, path, name, new in present)
    )


def _on_one_thread(kernel: Any, deepest: Any, threads: int) -> Any:
    return type(deepest)(parallel_depth=0, start_depth=0)


def op_name(op: Any) -> str:
    return str(op).removeprefix("aten.").rpartition(".")[0]


@contextlib.contextmanager
def _decompositions(through: Through) -> Iterator[None]:
    def decompose(op: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        name = f"decomposition.{op_name(op)}"
        return through(name, "decomposition", function, lambda: function(*args, **kwargs), lambda: NotImplemented)

    with contextlib.ExitStack() as stack:
        stack.callback(decomposition.fast_random_decomps.cache_clear)
        for table in (decomposition.decompositions, decomposition.extra_random_decomps):
            watched = {op: functools.partial(decompose, op, function) for op, function in table.items()}
            stack.enter_context(mock.patch.dict(table, watched))
        decomposition.fast_random_decomps.cache_clear()
        yield


def _lowerings(through: Through) -> Patch:
    def lower(original: Any, graph: Any, op: Any, args: Any, kwargs: Any) -> Any:
        if not isinstance(op, torch._ops.OpOverload) or op.name().startswith("aten::sym_"):
            return original(graph, op, args, kwargs)

        def call_eagers_kernel() -> Any:
            return lowering.fallback_handler(op, add_to_fallback_set=False)(*args, **kwargs)

        def lower_it() -> Any:
            name, kind = f"lowering.{op_name(op)}", "view" if op.is_view else "lowering"
            function = lowering.lowerings.get(op)
            return through(name, kind, function, lambda: original(graph, op, args, kwargs), call_eagers_kernel)

        # One whose decomposition is off may have no lowering that works.
        return through(f"decomposition.{op_name(op)}", "decomposition", None, lower_it, call_eagers_kernel)

    return around(GraphLowering, "call_function", lower)


def _liberties(through: Through) -> Patch:
    """Inductor computes a result inside its readers' loops, which is half of fusion, and chooses its layout."""

    def run_node(original: Any, graph: Any, node: torch.fx.Node) -> Any:
        result, traced = original(graph, node), node.meta.get("val")
        if node.op != "call_function" or not (isinstance(result, ir.TensorBox) and torch.is_tensor(traced)):
            return result

        def with_the_traced_strides() -> Any:
            copy = ir.ExternKernel.copy_input(result)
            strides = [each.node.expr if isinstance(each, torch.SymInt) else each for each in traced.stride()]
            ir.as_storage_and_layout(copy, exact_strides=strides)
            return copy

        with ir.IRNode.current_origins(OrderedSet([node])), graph.set_current_node(node), V.set_current_node(node):
            through("scheduler.fuse_nodes", "scheduler", None, lambda: None, result.realize)
            if node not in graph.user_visible_output_strides:
                return result
            return through("graph.run_node", "layout", original, lambda: result, with_the_traced_strides)

    return around(GraphLowering, "run_node", run_node)
