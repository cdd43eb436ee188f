"""Every input's and parameter's gradient matches eager under random tangents. None is not zero."""

from collections.abc import Iterator

from harness.checks import Outcome, rule
from harness.core.findings import Finding, Judged, Skipped
from harness.core.names import Depth
from harness.core.recipe import Probe
from harness.oracle.compare import baselines, compare, kinds_about
from harness.repro.running import Run
from harness.run import ready_graph
from harness.run.observation import Observation


@rule({**kinds_about("gradients"), "requires grad": "`requires_grad` of an output differs from eager"}, rank=60)
def check(observed: Observation) -> Iterator[Outcome]:
    expected_ones = [name for name, gradient in observed.eager[0].result.gradients.items() if gradient is not None]
    if not (observed.eager[0].result.differentiable or observed.own_backward):
        ready = observed.entry is ready_graph.ENTRY
        reason = "no backward is added to a ready graph" if ready else "no output requires one"
        yield Skipped("gradients", f"not applied, because {reason}.")
    for depth, before, result in baselines(observed):
        # A whole step returns gradients, not outputs to take them from. Torch's control flow counts all branches.
        exempt = observed.entry.whole_step or (depth == Depth.TRACE and observed.control_flow)
        if not exempt and before.differentiable != result.differentiable:
            expected, got = (", ".join(each.differentiable) or "none" for each in (before, result))
            message, probe = "Other outputs require a gradient.", Probe.of(assert_same_requires_grad, backward=False)
            yield Finding("gradients", "requires grad", depth, message, expected, got, probe=probe)
            yield Judged("gradients", 0, len(expected_ones))
            return
    yield from compare(observed, "gradients", lambda result: result.gradients, counted=expected_ones)


def assert_same_requires_grad(baseline: Run, compiled: Run) -> None:
    expected = [getattr(output, "requires_grad", False) for output in baseline(0)["outputs"]]
    got = [getattr(output, "requires_grad", False) for output in compiled(0)["outputs"]]
    assert got == expected, f"expected {expected}, got {got}"
