"""Outputs match eager: structure, dtype, shape, values, and where NaN and infinity are."""

from collections.abc import Iterator

from harness.checks import Outcome, rule
from harness.oracle.compare import compare, kinds_about
from harness.run.observation import Observation


@rule(kinds_about("outputs"), rank=50)
def check(observed: Observation) -> Iterator[Outcome]:
    results = [name for name, value in observed.eager[0].result.outputs.items() if _is_a_result(value)]
    yield from compare(observed, "values", lambda result: result.outputs, counted=results)


def _is_a_result(value: object) -> bool:
    return value is not None and not isinstance(value, str)
