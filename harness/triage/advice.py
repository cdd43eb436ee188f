"""What to do about one of torch's bugs."""

import contextlib
import functools
from dataclasses import replace

from harness.core.errors import UsageError
from harness.core.findings import Advice, Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import TORCH_PASSES, Job
from harness.core.versions import is_a_checkouts
from harness.known.bug import Bug, torchs_bugs
from harness.triage.blame import needed_for
from harness.triage.lab import Lab

REFERENCE_PASS = "harness.reference:compile_fx_annotated_nodes_with_inductor"
REFERENCE_PARTITIONER = "harness.reference:min_cut_partition"


def advise(verdict: Verdict, job: Job, lab: Lab) -> None:
    examine = functools.cache(lab.examine)

    def holds_with(finding: Finding, **flags: str) -> bool:
        flags["depth"] = max(finding.depth, Depth.PARTITION)
        control = replace(needed_for(verdict, job), flags=replace(job.flags, **flags), antidotes=())
        with contextlib.suppress(UsageError):
            return not any(each.check in (finding.check, "runs") for each in examine(control).findings)
        return False

    for finding in verdict.findings:
        if not (bug := torchs_bugs().get(finding.known or finding.resembles or "")):
            continue
        ways = _listed_ways_round(bug) if finding.known or finding.may_be_known else []
        if finding.known and verdict.settings.compiler == TORCH_PASSES["annotate"]:
            if bug.reference == "avoids it" and holds_with(finding, compiler=REFERENCE_PASS):
                ways.append(f"use the pass `{REFERENCE_PASS}`, under which this rule holds here")
            if "partitioner" in bug.reference and holds_with(finding, partitioner=REFERENCE_PARTITIONER):
                ways.append(f"use the partitioner `{REFERENCE_PARTITIONER}`, under which this rule holds here")
        fixed_in = f"the checkout {bug.fixed_in}" if is_a_checkouts(bug.fixed_in) else bug.fixed_in
        finding.advice = Advice(bug.cause, bug.report, fixed_in, ways)


def _listed_ways_round(bug: Bug) -> list[str]:
    ways = {
        f"set `{bug.config}`": bug.config,
        f'compile inside `with harness.antidote("{bug.name}"):`': bug.antidote,
        "mark with `harness.reference.scope`": "`scope`" in bug.reference,
    }
    return [way for way, applies in ways.items() if applies]
