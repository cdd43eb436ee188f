"""The control run with no mark and no regional pass: plain `torch.compile`."""

import torch

from harness.core.findings import Finding
from harness.core.names import Manner
from harness.oracle.bound import Bound
from harness.oracle.numbers import difference
from harness.oracle.zeros import other_sign_of_zero
from harness.run import calls
from harness.run.calls import Result
from harness.run.case import Case
from harness.run.compat.configs import inductor_config
from harness.run.compat.dynamo import allowing_more_recompiles, reset_compiler, root_cause
from harness.run.eager.runs import EagerRuns
from harness.run.heartbeat import beat
from harness.run.observation import EagerCall
from harness.run.same import identical
from harness.run.trials import Trial


def shows_with_no_mark(case: Case, finding: Finding, manner: Manner) -> bool | None:
    """Inductor's own backend reads no mark. None where its draws keep the results from being compared."""
    reset_compiler()
    eager = EagerRuns(case)
    if finding.way:
        eager.add_call(trial := Trial(manner=manner), eager.call_eagerly(trial))
    case = eager.case
    step = calls.calling(torch.compile(case.fn, dynamic=case.settings.dynamic))
    for call in eager.calls:
        beat("Inductor", patience=30)
        try:
            with case.environment(), allowing_more_recompiles():
                as_in_eager = inductor_config.fallback_random
                result = calls.call(case, step, call.trial)
        except Exception as error:
            return (finding.seen.partition(":")[0] == type(root_cause(error)).__name__) or None
        if finding.raised:
            continue
        if not as_in_eager and any(op.random for op in eager.first_log.eager.ops):
            return None
        beat("checking", patience=10)
        if _differs(finding, call, result):
            return True
    return False


def _differs(finding: Finding, eager: EagerCall, result: Result) -> bool:
    before = eager.result
    if finding.kind == "aliasing":
        return before.aliases != result.aliases
    if finding.kind == "strides":
        return before.strides != result.strides
    if finding.kind == "random state":
        return not all(map(identical, before.random_state, result.random_state))
    expected, got = before.values(), result.values()
    if list(expected) != list(got) or before.differentiable != result.differentiable:
        return True
    bound = Bound(eager.rerun, expected)
    if finding.kind == "sign of zero":
        return any(other_sign_of_zero(name, expected[name], got[name], lambda: bound) for name in before.outputs)
    unlike = (name for name in expected if not identical(expected[name], got[name]))
    return any(difference(name, expected[name], got[name], bound) for name in unlike)
