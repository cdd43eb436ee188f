"""Ranks whose traced graphs issue their collectives in one order still do so after each pass."""

from collections.abc import Iterator
from typing import Any

import torch

from harness.checks import Outcome, rule
from harness.core.findings import Finding
from harness.core.names import Depth, Part
from harness.core.recipe import Probe
from harness.repro.regions import calls_in
from harness.repro.running import CompiledWith, Compiler
from harness.run.observation import Observation


@rule({"order": "Ranks issue their collectives in different orders"}, rank=38, parts=[Part.A_PASS, Part.COMPILER])
def check(observed: Observation) -> Iterator[Outcome]:
    run = observed.runs.get(Depth.PARTITION)
    if run and run.orders_that_differ:
        orders = run.orders_that_differ
        expected, got = (f"{', '.join(orders[rank]) or 'none'} on rank {rank}" for rank in orders)
        message = "The ranks would issue their collectives in different orders, so the graphs were not run."
        yield Finding("collectives", "order", Depth.PARTITION, message, expected, got, probe=Probe.of(assert_one_order))


def assert_one_order(compiled_with: CompiledWith, the_pass: Compiler) -> None:
    def collectives_in(gm: torch.fx.GraphModule) -> Iterator[str]:
        for node in calls_in(gm):
            region = getattr(node.target, "__wrapped__", None)
            if hasattr(region, "gm"):
                yield from collectives_in(region.gm)  # type: ignore[union-attr]
            elif "c10d" in str(node.target) and "wait" not in str(node.target):
                yield node.name

    def comparing_pass(gm: torch.fx.GraphModule, example_inputs: Any) -> Any:
        result = the_pass(gm, example_inputs)
        orders = [None] * torch.distributed.get_world_size()
        with torch._subclasses.fake_tensor.unset_fake_temporarily():
            torch.distributed.all_gather_object(orders, list(collectives_in(result)))
        assert orders.count(orders[0]) == len(orders), f"expected one order on all ranks, got {orders}"
        return result

    compiled_with(comparing_pass)(0)
