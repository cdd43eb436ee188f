"""What runs in eager compiles and runs. Crashes and hangs are seen from outside, by the sandbox."""

from collections.abc import Iterator

from harness.checks import Outcome, rule
from harness.oracle.failures import finding_for
from harness.run.observation import Observation

KINDS = {
    "raises": "A program that runs in eager raises",
    "compiling raises": "Compiling a region raises",
    "crash": "The process crashes",
    "hang": "The process hangs",
    "memory": "The process takes all the memory",
}


@rule(KINDS, rank=40)
def check(observed: Observation) -> Iterator[Outcome]:
    for depth, run in observed.runs.items():
        if run.failure and (run.failure.raised.call == 0 or run.failure.compiling):
            yield finding_for("runs", run.failure, depth)
