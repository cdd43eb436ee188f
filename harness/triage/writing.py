"""What `--out` gets for a case's findings."""

import re
from pathlib import Path

from harness.core.findings import Finding, Verdict
from harness.core.output import OutFolder
from harness.core.settings import Job
from harness.known.lists import Known
from harness.repro.folder import write_repro
from harness.triage.explaining import examples_of
from harness.triage.lab import Lab


def write_repros(
    out: OutFolder, prefix: str, findings: list[Finding], verdict: Verdict, job: Job, lab: Lab, known: Known
) -> None:
    """Each folder is named by the prefix, the finding's number and its rule."""
    for at, (finding, example) in enumerate(zip(findings, examples_of(findings, verdict, job, lab, known)), 1):
        name = re.sub(r"\W+", "-", f"{prefix}.{at} {finding.check}")
        siblings = Path(example.job.path).parent if example.job.path else None
        write_repro(out, name, example.job.source, example.finding, example.verdict, siblings)
        finding.repro = example.finding.repro
        verdict.notes += [f"repro {at}: {note}" for note in example.notes]
