"""A control run: the compiled case as its user would run it, with nothing recorded and no result kept."""

import contextlib

from harness.core.names import Depth
from harness.repro.regions import UncompiledRegion
from harness.repro.running import after, no_pass
from harness.run import calls
from harness.run.case import Case
from harness.run.compiled.steps import compiled_step
from harness.run.eager.runs import EagerRuns
from harness.run.heartbeat import beat


def run_alone(case: Case) -> None:
    eager = EagerRuns(case)
    case, depth = eager.case, case.settings.depth
    compiler = after(case.pipeline.passes, case.pipeline.compiler or no_pass) if depth > Depth.TRACE else no_pass
    step = compiled_step(case, lambda role: compiler, eager.calls[0].result)
    trials = [each.trial for each in eager.calls]
    eager.calls.clear()
    stand_in = case.target.replacing_inductor(UncompiledRegion)
    with case.environment(), contextlib.nullcontext() if depth == Depth.INDUCTOR else stand_in:
        for trial in trials:
            beat("the compiled program", patience=10)
            calls.call(case, step, trial)
