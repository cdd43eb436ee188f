"""Outputs have eager's strides, wherever a stride means something."""

from collections.abc import Iterator

from harness.checks import Outcome, rule
from harness.core.findings import Finding, Skipped, WrongValue
from harness.core.names import Depth
from harness.core.recipe import Probe
from harness.oracle.compare import baselines
from harness.repro.running import Run
from harness.run.calls import Result
from harness.run.observation import Observation


@rule({"strides": "An output has other strides than in eager"}, rank=80)
def check(observed: Observation) -> Iterator[Outcome]:
    if not observed.exact:
        yield Skipped("layout", "not applied to passes that need not be exact.")
        return
    for depth, before, result in baselines(observed):
        name = _first_with_other_strides(before, result)
        if name is None:
            continue
        if depth == Depth.TRACE and (observed.control_flow or _tracing_swaps_an_op(observed)):
            yield Skipped("layout", "not applied to tracing, which uses other ops than eager here.")
            continue
        expected, got = (str(each.strides[name]).replace("-1", "any") for each in (before, result))
        finding = Finding("layout", "strides", depth, f"{name.capitalize()} has other strides.", expected, got)
        finding.value = WrongValue(name)
        leaves = [each for each, value in result.outputs.items() if not isinstance(value, str)]
        finding.probe = Probe.of(assert_same_strides, backward=False, position=leaves.index(name))
        yield finding


def _first_with_other_strides(before: Result, result: Result) -> str | None:
    for name, strides in before.strides.items():
        same_shape = getattr(result.outputs.get(name), "shape", None) == before.outputs[name].shape
        if same_shape and result.strides[name] != strides:
            return name
    return None


def _tracing_swaps_an_op(observed: Observation) -> bool:
    """A composite op may take another path when it is traced, and promises no strides across paths."""
    if observed.watched_strides != observed.eager[0].result.strides:
        return True  # it took that path for the eager log too
    traced = {ran.key.name for ran in observed.traced.log.ops}
    return any(op.live and not op.backward and op.key.name not in traced for op in observed.eager_log.ops)


def assert_same_strides(baseline: Run, compiled: Run, position: int) -> None:
    def strides(run: Run) -> list[int]:
        output = run(0)["outputs"][position]
        return [stride for size, stride in zip(output.shape, output.stride()) if size > 1]

    expected, got = strides(baseline), strides(compiled)
    assert got == expected, f"expected strides {expected}, got {got}"
