"""`regional-harness known`"""

import argparse
import queue
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from harness.commands.common import cores, show
from harness.commands.recording import record_a_fix, record_a_review
from harness.core.errors import UsageError, nearest
from harness.known.bug import Bug, torchs_bugs
from harness.report.as_json import FORMAT
from harness.sandbox.sandbox import Limits, Sandbox
from harness.triage.survey import State, Survey, survey

_WORDS = {
    State.ABSENT: "absent",
    State.CURED: "cured by its antidote",
    State.PRESENT: "present without a cure",
    State.STALE: "its antidote is stale",
    State.NOT_TRIED: "not tried",
}
_MOST_WORKERS = 8


def run(arguments: argparse.Namespace) -> int:
    named = arguments.fixed or arguments.reviewed
    if named and arguments.names:
        raise UsageError("--fixed and --reviewed take their own names, and no others.")
    bugs = list(map(_bug_named, named or arguments.names or torchs_bugs()))
    with ExitStack() as stack:
        count = 1 if named else min(cores(), len(bugs), _MOST_WORKERS)
        sandboxes = [stack.enter_context(Sandbox(Limits.for_one_case())) for _ in range(count)]
        build = sandboxes[0].build
        if named:
            record = record_a_fix if arguments.fixed else record_a_review
            for bug in bugs:
                print(record(bug, sandboxes[0], arguments.root), flush=True)
            return 0
        surveys = []
        for each in _surveys(bugs, sandboxes):
            surveys.append(each)
            if not arguments.json:
                print(f"{each.bug.name:36} {_WORDS[each.state]}{'; ' * bool(each.remark)}{each.remark}", flush=True)
    counts = Counter(each.state for each in surveys)
    totals = ", ".join(f"{counts[state]} {state}" for state in State if counts[state])
    listed = [
        {"name": each.bug.name, "state": each.state, "remark": each.remark, "regression": each.is_a_regression}
        for each in surveys
    ]
    data = {"format": FORMAT, "torch": build.version, "commit": build.commit, "known": listed}
    show(arguments, f"torch {build.version} ({build.commit}): {totals}.", data)
    return int(any(each.is_a_regression for each in surveys))


def _bug_named(name: str) -> Bug:
    if name not in torchs_bugs():
        raise UsageError(f"None of torch's bugs is named {name!r}.{nearest(name, torchs_bugs())}")
    return torchs_bugs()[name]


def _surveys(bugs: list[Bug], sandboxes: list[Sandbox]) -> Iterator[Survey]:
    free: queue.SimpleQueue[Sandbox] = queue.SimpleQueue()
    for sandbox in sandboxes:
        free.put(sandbox)

    def in_a_free_one(bug: Bug) -> Survey:
        sandbox = free.get()
        try:
            return survey(bug, sandbox)
        finally:
            free.put(sandbox)

    with ThreadPoolExecutor(len(sandboxes)) as threads:
        try:
            yield from threads.map(in_a_free_one, bugs)
        finally:
            for sandbox in sandboxes:
                sandbox.deadline = 0  # on Ctrl-C
