"""The list of checks."""

from collections.abc import Callable, Iterable

from harness.checks import effects, gradients, layout, marks, memory, placement, regions, repeat, runs, values
from harness.records import Finding
from harness.run.observe import Observation

# Causes come before their consequences: a misplaced op before the wrong value that it gives.
RULES: list[Callable[[Observation], Iterable[Finding]]] = [
    marks.check,
    placement.check,
    regions.check,
    runs.check,
    values.check,
    gradients.check,
    effects.check,
    layout.check,
    repeat.check,
    memory.check,
]
