"""Later calls hold too, and leave earlier results untouched. The same call compiles nothing again."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from harness.checks import Outcome, rule
from harness.core.findings import Finding
from harness.core.names import Depth
from harness.core.recipe import Probe
from harness.oracle.compare import compare, kinds_about
from harness.oracle.failures import finding_for
from harness.repro.running import CompiledWith, Run
from harness.repro.trees import tensors_in
from harness.run.calls import Leaves, Result
from harness.run.observation import Observation

KINDS = {
    **kinds_about("results of a later call"),
    "raises": "A later call raises",
    "overwritten": "A later call overwrites an earlier call's results",
    "compiles again": "The same call is compiled again",
}


@rule(KINDS, rank=90)
def check(observed: Observation) -> Iterator[Outcome]:
    for depth, run in observed.runs.items():
        if run.failure and run.failure.raised.call > 0 and not run.failure.compiling:
            yield finding_for("repeat", run.failure, depth)
        if run.overwritten and (depth == Depth.TRACE or not observed.traced.overwritten):
            message = f"A later call changed an earlier call's {run.overwritten[0]}."
            probe = Probe.of(assert_results_stay, calls=len(observed.eager))
            yield Finding(
                "repeat", "overwritten", depth, message, "results left alone", "a changed result", probe=probe
            )
            break
    if reason := observed.traced.compiles_again:
        message = "The same call, from the same state, is compiled again."
        probe = replace(Probe.of(assert_compiled_once, backward=False), same_inputs=True)
        yield Finding("repeat", "compiles again", Depth.TRACE, message, "no new graph", reason, probe=probe)
    yield from _later_results(observed)


def _later_results(observed: Observation) -> Iterator[Outcome]:
    def results(result: Result) -> Leaves:
        stored = result.stored if observed.entry.replays_side_effects else {}
        return {**result.outputs, **result.gradients, **result.written, **stored}

    reported = None
    for call in range(1, len(observed.eager)):
        for outcome in compare(observed, "repeat", results, call):
            if not isinstance(outcome, Finding):
                yield outcome
                continue
            if reported is None:  # a depth that is wrong on the first call is the other rules' business
                reported = {each.depth for each in compare(observed, "repeat", results) if isinstance(each, Finding)}
            if outcome.depth not in reported:
                reported.add(outcome.depth)
                manner = observed.eager[call].trial.manner
                which = f"On call {call + 1}, {manner}" if manner else f"On call {call + 1}"
                outcome.message = f"{which}: {outcome.message}"
                yield outcome


def assert_results_stay(compiled: Run, calls: int) -> None:
    results, copies = [], []
    for seed in range(calls):
        new = tensors_in(compiled(seed))
        results += new
        copies += [tensor.detach().clone() for tensor in new]
    torch.testing.assert_close(results, copies, rtol=0, atol=0, equal_nan=True)


def assert_compiled_once(compiled_with: CompiledWith) -> None:
    graphs: list[torch.fx.GraphModule] = []

    def keep(gm: torch.fx.GraphModule, example_inputs: Any) -> Any:
        graphs.append(gm)
        return gm

    compiled = compiled_with(keep)
    compiled(0)
    expected = len(graphs)
    compiled(0)
    assert len(graphs) == expected, f"expected {expected} graphs, got {len(graphs)}"
