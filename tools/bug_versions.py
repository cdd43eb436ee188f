"""Test each known finding on the installed torch: python tools/bug_versions.py [--write] [NAME...]

`absent`: its case holds here. `shown`: it fails, and its antidote cures it or its place matches. `by symptom`: it
fails in the same way, but neither does. With --write, these set `versions` and `shown_on` in the list of findings.
`different`, for a case that fails in another way, and `cannot run` change nothing.
"""

import argparse
import copy
import json
import re
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness.core import versions
from harness.core.errors import UsageError
from harness.sandbox.sandbox import Limits, Sandbox
from harness.triage import known
from harness.triage.judge import name_known
from tools.bug_claims import job_of

SUPPORTED = [f"2.{minor}" for minor in range(versions.OLDEST[1], versions.NEWEST[1] + 1)]


def outcome_of(entry: known.KnownFinding, sandbox: Sandbox) -> tuple[str, str]:
    """With what stands in the way of `shown`."""
    job = job_of(entry)
    sandbox.restart()
    try:
        verdict = sandbox.examine(job)
    except UsageError as error:
        return "cannot run", str(error)
    if verdict.kernels_skipped:
        return "cannot run", "its kernels were skipped"
    others = [each for each in known.builtin() if each is not entry]
    if verdict.findings and not entry.affects(verdict.torch_version):
        names = {each.known for each in name_known(copy.deepcopy(verdict), job, sandbox.examine, others).findings}
        if None not in names:
            return "absent", f"it fails as {names}"
    by_symptom = replace(entry, versions=[], shown_on=["none"])
    if not any(any(known.matching(each, verdict, [by_symptom])) for each in verdict.findings):
        seen = [f"{each.check} at {each.depth}: {each.message} {each.seen}" for each in verdict.findings]
        return ("different", seen[0]) if seen else ("absent", "")
    try:
        name_known(verdict, job, sandbox.examine, [replace(entry, versions=[], shown_on=[]), *others])
    except UsageError as error:
        return "by symptom", str(error)
    left = [f"{each.check} in {each.where}: {each.message} {each.seen}" for each in verdict.findings if not each.known]
    return ("by symptom", left[0]) if left else ("shown", "")


def write(entry: known.KnownFinding, version: str, outcome: str) -> None:
    def listed(before: list[str], is_in: bool) -> list[str]:
        return [each for each in SUPPORTED if (is_in if each == version else each in before)]

    affected = listed([each for each in SUPPORTED if entry.affects(each)], outcome in ("shown", "by symptom"))
    lines = f'name = "{entry.name}"\nversions = {json.dumps(affected)}\n'
    if entry.shown_on:
        shown_on = listed(entry.shown_on, outcome == "shown") or entry.shown_on
        lines += f"shown_on = {json.dumps(shown_on)}\n"
    text = known.BUILTIN.read_text(encoding="utf-8")
    start = text.index(f'name = "{entry.name}"\n')
    end = text.index("[[known.match]]", start)
    rest = re.sub(r"^(name|versions|shown_on) = .*\n", "", text[start:end], flags=re.MULTILINE)
    known.BUILTIN.write_text(text[:start] + lines + rest + text[end:], encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: each whose case is in suites/regressions/")
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    with Sandbox(Limits.for_one_case()) as sandbox:
        version = ".".join(map(str, versions.release(sandbox.torch_version)))
        for entry in known.builtin():
            if "/" not in entry.case and entry.name in (arguments.names or [entry.name]):
                outcome, reason = outcome_of(entry, sandbox)
                print(f"{entry.name:40} {outcome:10} {' '.join(reason.split())[:300]}", flush=True)
                if arguments.write and outcome not in ("different", "cannot run"):
                    write(entry, version, outcome)


if __name__ == "__main__":
    main()
