"""Large graphs: the harness's own cost, and partitioning."""

import argparse
import gc
import time
import tracemalloc
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch.fx._lazy_graph_module import _LazyGraphModule
from torch.fx.passes.regional_inductor import _create_inductor_marked_regions

import harness
from harness import examine, reference
from harness.checks import Rule, rules
from harness.core.names import Part
from harness.run.entries import compile as compile_entry

MARK = {"compile_with_inductor": 0}


def _model(layers: int) -> torch.nn.Module:
    def layer() -> torch.nn.Module:
        mlp = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.GELU(), torch.nn.Linear(256, 64))
        return torch.nn.Sequential(torch.nn.LayerNorm(64), reference.scope(MARK)(mlp), torch.nn.Tanh())

    return torch.nn.Sequential(*(layer() for _ in range(layers)))


def _check(layers: int, depth: str, trace_memory: bool = False) -> tuple[float, float, int]:
    """The harness's own seconds, the seconds in the compiles that it asks for, and its own Python memory."""
    compiling: list[float] = []
    model, x, real = _model(layers), torch.randn(32, 64), compile_entry.aot_autograd

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            started = time.perf_counter()
            try:
                return function(*args)
            finally:
                compiling.append(time.perf_counter() - started)

        return call

    # Dynamo's frame compiler holds tracing and the forward's pass. The backward's pass runs later, on its own.
    def backend(**options: Any) -> Any:
        return real(**{**options, "bw_compiler": timed(options["bw_compiler"])})

    frames = torch._dynamo.convert_frame.CatchErrorsWrapper
    held = [0]

    def note_memory(seen: Any) -> list[Any]:
        if trace_memory:
            ours = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/harness/*")])
            held[0] = sum(each.size for each in ours.statistics("filename"))
        return []

    measuring = Rule("memory in use", note_memory, {}, 100, frozenset(Part))
    with (
        mock.patch.object(frames, "__call__", timed(frames.__call__)),
        mock.patch.object(compile_entry, "aot_autograd", backend),
        mock.patch.object(examine, "rules", lambda: [*rules(), measuring]),
    ):
        started = time.perf_counter()
        pass_ = reference.compile_fx_annotated_nodes_with_inductor
        harness.check(model, x, compiler=pass_, depth=depth).raise_for_findings().expect(forward=layers)
        total = time.perf_counter() - started
    return total - sum(compiling), sum(compiling), held[0]


def scaling(arguments: argparse.Namespace) -> dict[str, float]:
    """With the reference pass, because torch's would take minutes at the larger size."""
    _check(1, "inductor")
    own, compiles, _ = _check(12, "inductor")
    (small, small_compiles, _), (large, _, _) = (_check(layers, "partition") for layers in (12, 120))
    tracemalloc.start()
    small_bytes, large_bytes = (_check(layers, "partition", trace_memory=True)[2] for layers in (12, 120))
    tracemalloc.stop()
    return {
        "own_time_over_compiles_inductor": own / compiles,
        "own_time_over_compiles_partition": small / small_compiles,
        "own_time_growth_at_ten_times": large / small,
        "own_memory_growth_at_ten_times": large_bytes / small_bytes,
    }


def _graph(nodes: int, kind: type[torch.fx.GraphModule]) -> torch.fx.GraphModule:
    """A residual stream in which three ops of every four are marked."""
    graph, value = torch.fx.Graph(), torch.empty(4, device="meta")
    stream = last = graph.placeholder("x")
    for number in range(nodes):
        if number % 4 == 3:
            stream = last = graph.call_function(torch.ops.aten.add.Tensor, (stream, last))
        else:
            last = graph.call_function(torch.ops.aten.sin.default, (last,))
            last.meta["custom"] = MARK
        last.meta["val"] = value
    graph.output((last,))
    return kind({}, graph)


def partitioning(arguments: argparse.Namespace) -> dict[str, float]:
    """Each side finds the regions and cuts them into modules. Neither compiles.

    Torch's side leaves the outer graph's Python code to be generated later. Ours does so only for a lazy module,
    which is what `torch.compile` gives a pass. The last figure charges ours alone for that code.
    """

    def seconds(cut: Callable[[Any], Any], nodes: int, kind: type[torch.fx.GraphModule] = _LazyGraphModule) -> float:
        gm = _graph(nodes, kind)
        gc.collect()
        started = time.process_time()
        calls = cut(gm).graph.find_nodes(op="call_module")
        assert len(calls) == nodes // 4
        return time.process_time() - started

    def ours(gm: Any) -> Any:
        return reference.cut_by_annotation(gm, "compile_with_inductor")

    gc.freeze()  # or each full collection would walk all of torch
    small = min(seconds(ours, 1600) for _ in range(3))
    large = min(seconds(ours, 16000) for _ in range(3))
    with_code = min(seconds(ours, 1600, torch.fx.GraphModule) for _ in range(3))
    theirs = seconds(_create_inductor_marked_regions, 1600)
    return {
        "partitioning_seconds_torch_1600": theirs,
        "partitioning_seconds_reference_1600": small,
        "partitioning_speedup_at_1600": theirs / small,
        "partitioning_growth_at_16000": large / small,
        "partitioning_speedup_with_code_generation": theirs / with_code,
    }
