"""As `compile`, but the pass's result is saved and loaded again as a precompiled job does it."""

import contextlib
import copy
import pickle
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from unittest import mock

import torch
from torch._guards import TracingContext, tracing
from torch._inductor.output_code import RegionalOutputCode
from torch._inductor.standalone_compile import AOTCompiledArtifact
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx._graph_pickler import _ops_filter_safe

from harness.repro.regions import UncompiledRegion
from harness.repro.running import Compiler
from harness.run.entries import compile as plain


def can_be_pickled(node: torch.fx.Node) -> bool:
    """Beside compiled regions, torch's graph pickler takes torch's own ops and no other function."""
    if node.op != "call_function" or isinstance(getattr(node.target, "__wrapped__", node.target), AOTCompiledArtifact):
        return True
    module = getattr(node.target, "__module__", None) or "torch"
    return module.partition(".")[0] in ("torch", "_operator", "math", "builtins")


def a_precompiled_job_allows(op: str) -> bool:
    """Torchtitan adds the distributed ops to those that torch allows."""
    return _ops_filter_safe(op) or op.split(".")[2] in ("_c10d_functional", "_dtensor", "device_mesh", "bucketing")


def reloading(compiler: Compiler) -> Compiler:
    def compile_and_reload(gm: torch.fx.GraphModule, example_inputs: Any) -> Any:
        with torch._functorch.config.patch(force_autograd_cache=True):
            compiled = compiler(gm, example_inputs)
        result = getattr(compiled, "_graph_module", compiled)
        if not (isinstance(result, torch.fx.GraphModule) and all(map(can_be_pickled, result.graph.nodes))):
            return compiled
        code: Any = copy.copy(compiled) if isinstance(compiled, RegionalOutputCode) else RegionalOutputCode(result)
        if code._ops_filter is _ops_filter_safe:
            code._ops_filter = a_precompiled_job_allows
        code.prepare_for_serialization()
        code._ops_filter = code._node_metadata_key_filter = None  # they have done their work, and may be lambdas
        loaded = pickle.loads(pickle.dumps(code))
        # As in a later process. Loading reports strides to its context, and would make constants fake.
        with tracing(TracingContext(TracingContext.get().fake_mode)), unset_fake_temporarily():
            loaded.post_compile(example_inputs, None, {})
        return loaded

    return compile_and_reload


@contextlib.contextmanager
def regions_pickled_by_reference() -> Iterator[None]:
    regions: list[UncompiledRegion] = []

    def serialize(region: UncompiledRegion) -> int:
        regions.append(region)
        return len(regions) - 1

    with (
        mock.patch.object(UncompiledRegion, "serialize", serialize),
        mock.patch.object(AOTCompiledArtifact, "deserialize", regions.__getitem__),
    ):
        yield


ENTRY = replace(
    plain.ENTRY,
    around_pass=reloading,
    when_result_is_unchanged="not applied, because the pass's result is not a graph that torch can pickle.",
    while_uncompiled=regions_pickled_by_reference,
)
