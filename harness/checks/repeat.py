"""Later calls, with other values and sizes, hold too, and leave earlier results untouched."""

from collections.abc import Iterator

from harness.checks.compare import compare
from harness.checks.runs import raised
from harness.records import Finding
from harness.run.calls import Result
from harness.run.observe import Observation


def check(seen: Observation) -> Iterator[Finding]:
    for depth, run in seen.runs.items():
        if run.failure and run.failure.call > 0 and not run.failure.compiling:
            yield raised("repeat", run.failure, depth)
        if run.overwritten and (depth == "trace" or not seen.runs["trace"].overwritten):
            message = f"A later call changed an earlier call's {run.overwritten[0]}."
            yield Finding("repeat", "overwritten", depth, message, "results left alone", "a changed result")
            break
    reported = None
    for call in range(1, len(seen.draws)):
        for finding in compare(seen, "repeat", Result.values, call):
            if reported is None:  # a depth that is wrong on the first call is the other rules' business
                reported = {each.depth for each in compare(seen, "repeat", Result.values)}
            if finding.depth not in reported:
                reported.add(finding.depth)
                finding.message = f"On call {call + 1}: {finding.message}"
                yield finding
