"""Our shrinker against Hypothesis's. Each try costs a compile, so tries are what is counted."""

import argparse
import contextlib
import statistics

from hypothesis import HealthCheck, Phase, given, seed, settings

import harness
from harness.core.settings import Flags, Job
from harness.program.model import Program
from harness.sandbox.sandbox import Sandbox
from harness.triage.shrink import Shrinker

FAULTS = ("takes_false_for_no_mark", "absorbs_views", "drops_alpha", "swaps_two_outputs", "merges_only_neighbours")
_START_OPS = 10  # both begin at the first failing program of at least this size


class _Tries:
    def __init__(self, sandbox: Sandbox, fault: str) -> None:
        self.sandbox, self.flags = sandbox, Flags(f"tests.faults:{fault}", depth="partition")
        self.outcomes: dict[str, bool] = {}  # neither pays twice for one program

    def fails(self, program: Program) -> bool:
        if program.source not in self.outcomes:
            (verdict,) = self.sandbox.examine_many([Job(program.source, self.flags)])
            self.outcomes[program.source] = bool(getattr(verdict, "findings", None))
        return self.outcomes[program.source]


def _by_hypothesis(tries: _Tries, number: int) -> tuple[Program, Program]:
    """The program that it began with, and the one that it ended with."""
    failing: list[Program] = []
    features = ["odd_values", "views", "keywords", "several"]

    @seed(number)
    @settings(
        max_examples=2000,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink],
        suppress_health_check=list(HealthCheck),
    )
    @given(harness.programs(features=features, entry="make_fx", max_ops=24))
    def test(program: Program) -> None:
        if (failing or len(program.steps()) >= _START_OPS) and tries.fails(program):
            if not failing:
                tries.outcomes.clear()
            failing.append(program)
            raise AssertionError

    with contextlib.suppress(AssertionError):
        test()
    return failing[0], failing[-1]


def against_hypothesis(arguments: argparse.Namespace) -> dict[str, float]:
    rows = []
    with Sandbox() as sandbox:
        for fault in FAULTS:
            sandbox.restart()
            theirs, ours = _Tries(sandbox, fault), _Tries(sandbox, fault)
            first, their_result = _by_hypothesis(theirs, arguments.seed)
            our_result = Shrinker(first, ours.fails).shrink()
            rows.append((len(theirs.outcomes), len(ours.outcomes), len(their_result.steps()), len(our_result.steps())))
    names = ("hypothesis_tries", "our_tries", "hypothesis_ops", "our_ops")
    return {f"shrinking_median_{name}": statistics.median(column) for name, column in zip(names, zip(*rows))}
