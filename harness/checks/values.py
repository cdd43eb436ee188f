"""Outputs match eager: structure, dtype, shape, values, and where NaN and infinity are."""

from collections.abc import Iterator

from harness.checks.compare import compare
from harness.records import Finding
from harness.run.observe import Observation


def check(seen: Observation) -> Iterator[Finding]:
    yield from compare(seen, "values", lambda result: result.outputs)
