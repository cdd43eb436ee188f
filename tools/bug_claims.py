"""Test what the list of bugs says of each finding: python tools/bug_claims.py [NAME...]

A bug is `general` if its case also fails with no regional pass: under plain `torch.compile`, or with no pass at all.
It is `regional` if it does not, or if it is about marks and regions themselves. One that is not `silent` must raise.
The tests check each bug's stage and antidote.
"""

import argparse
import sys
from collections.abc import Iterator

from harness.core.names import Depth
from harness.known.bug import Bug, torchs_bugs
from harness.sandbox.sandbox import Limits, Sandbox
from harness.triage.explaining import Example, trace_the_cause
from harness.triage.lab import Lab


def problems(bug: Bug, sandbox: Sandbox) -> Iterator[str]:
    job = bug.job_for(bug.cases[0])
    sandbox.restart()
    verdict = sandbox.examine(job)
    finding = next((each for each in verdict.findings if bug.has_its_signs(each, verdict)), None)
    if finding is None:
        yield "its case does not show it"
        return
    trace_the_cause(Example(job, finding, verdict), Lab.of(sandbox))
    needs_no_pass = finding.depth == Depth.TRACE and finding.spoils_results
    if finding.needs_mark is not None and bug.standing in ("regional", "general"):
        standing = "general" if needs_no_pass or not finding.needs_mark else "regional"
        yield from [f"its case is {standing}"] * (standing != bug.standing)
    if not (bug.silent or finding.raised):
        yield "it is silent"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every finding of the installed torch")
    names, wrong = parser.parse_args().names, 0
    with Sandbox(Limits.for_one_case()) as sandbox:
        for entry in map(torchs_bugs().__getitem__, names or torchs_bugs()):
            if entry.cases and not entry.hangs_during and entry.is_expected_in(sandbox.torch_version):
                found = list(problems(entry, sandbox))
                wrong += bool(found)
                print(f"{entry.name:40} {'; '.join(found) or 'as listed'}", flush=True)
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
