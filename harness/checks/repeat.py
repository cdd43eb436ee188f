"""Later calls, with other values and sizes, hold too, and leave earlier results untouched."""

from collections.abc import Iterator

import torch

from harness.checks import Outcome, rule
from harness.core.findings import Finding
from harness.core.names import Depth
from harness.core.recipe import Probe
from harness.oracle.compare import compare, kinds_about
from harness.oracle.failures import finding_for
from harness.repro.running import Run
from harness.repro.trees import tensors_in
from harness.run.calls import Leaves, Result
from harness.run.observation import Observation

KINDS = {
    **kinds_about("results of a later call"),
    "raises": "A later call raises",
    "overwritten": "A later call overwrites an earlier call's results",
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
