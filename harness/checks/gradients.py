"""Every input's and parameter's gradient matches eager under random cotangents. None is not zero."""

from collections.abc import Iterator

from harness.checks.compare import baselines, compare, note
from harness.records import Finding
from harness.run.observe import Observation


def check(seen: Observation) -> Iterator[Finding]:
    if not seen.eager[0].differentiable:
        note(seen, "gradients: not applied, because no output requires one.")
    for depth, before, result in baselines(seen):
        # make_fx returns gradients, not outputs to take them from. Torch's control flow counts all branches.
        exempt = seen.settings.entry == "make_fx" or (depth == "trace" and seen.control_flow)
        if not exempt and before.differentiable != result.differentiable:
            expected, got = (", ".join(each.differentiable) or "none" for each in (before, result))
            yield Finding("gradients", "requires grad", depth, "Other outputs require a gradient.", expected, got)
            return
    yield from compare(seen, "gradients", lambda result: result.gradients)
