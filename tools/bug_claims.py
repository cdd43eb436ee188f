"""Test what the list of bugs says of each finding: python tools/bug_claims.py [NAME...]

A finding is `general` if its case also fails with no regional pass: under plain `torch.compile`, or with no pass at
all. It is `regional` if it does not, or if it is about marks and regions themselves. `silent` must be true exactly
if it raises nothing, here or under plain `torch.compile`. Cases in other folders have tests of their own.
The suite tests each finding's stage and antidote.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.core.names import Depth
from harness.core.settings import Flags, Job
from harness.sandbox.sandbox import Limits, Sandbox
from harness.triage import known

REGRESSIONS = Path(__file__).resolve().parents[1] / "suites" / "regressions"
_ABOUT_MARKS = {"marks", "placement", "regions"}


def under_plain_compile(job: Job) -> Iterator[str]:
    """In a worker. Yields `raises`, `silent` or `holds`."""
    import torch

    from harness.run import calls
    from harness.run.case import loaded
    from harness.run.eager.runs import EagerRuns
    from harness.run.heartbeat import beat

    def observable(result: Any) -> Any:
        return result.strides, result.aliases, [each is None for each in result.gradients.values()]

    with loaded(job) as case:
        runs = EagerRuns(case)
        case, eager = runs.case, runs.calls[0]
        beat("Inductor", patience=10)
        try:
            with case.environment():
                compiled = torch.compile(case.fn, dynamic=case.settings.dynamic)
                got = calls.call(case, calls.calling(compiled), eager.trial)
        except Exception:
            yield "raises"
            return
    try:
        assert observable(got) == observable(eager.result)
        for expected, value in zip([*eager.result.values().values()], got.values().values()):
            if torch.is_tensor(expected):
                torch.testing.assert_close(value, expected, equal_nan=True, rtol=1e-3, atol=1e-4)
        torch.testing.assert_close(got.random_state, eager.result.random_state)
        yield "holds"
    except AssertionError:
        yield "silent"


def job_of(entry: known.KnownFinding) -> Job:
    """Its case, no deeper than is needed to show it."""
    depth = Depth.INDUCTOR if entry.stage == "inductor" else Depth.PARTITION
    return replace(Job.from_file(entry.case_in(REGRESSIONS), Flags(depth=depth)), ways=())


def problems(entry: known.KnownFinding, sandbox: Sandbox) -> Iterator[str]:
    job = job_of(entry)
    sandbox.restart()
    verdict = sandbox.examine(job)
    finding = next((each for each in verdict.findings if any(known.matching(each, verdict, [entry]))), None)
    if finding is None:
        yield "its case does not show it"
        return
    plain = ""
    if finding.check in _ABOUT_MARKS or finding.depth == Depth.PARTITION or verdict.settings.marking == "subgraph":
        general = False
    elif finding.depth == Depth.TRACE and not (finding.raised and verdict.settings.entry == "compile"):
        general = True
    else:
        sandbox.restart()
        (plain,) = sandbox.run("tools.bug_claims:under_plain_compile", job, warm_for=Depth.INDUCTOR)
        general = plain != "holds" or finding.depth == Depth.TRACE
    if entry.standing in ("regional", "general") and entry.standing != ("general" if general else "regional"):
        yield f"it is {'general' if general else 'regional'}"
    if entry.silent != (finding.raised is None or plain == "silent"):
        yield f"silent should be {not entry.silent}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every finding of the installed torch")
    names, wrong = parser.parse_args().names, 0
    with Sandbox(Limits.for_one_case()) as sandbox:
        for entry in known.builtin():
            if "/" not in entry.case and entry.affects(sandbox.torch_version) and entry.name in (names or [entry.name]):
                found = list(problems(entry, sandbox))
                wrong += bool(found)
                print(f"{entry.name:40} {'; '.join(found) or 'as listed'}", flush=True)
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
