"""A finding's files."""

from pathlib import Path

from harness.core.files import write_file
from harness.core.findings import Finding, Verdict
from harness.repro.issue import issue_markdown
from harness.repro.script import repro_source


def write_repro(folder: Path, case: str, finding: Finding, verdict: Verdict, siblings: Path | None = None) -> None:
    path = folder / "repro.py"
    # The first release stored no probes, so its findings keep the files that it wrote.
    if finding.probe or not path.exists():
        repro = repro_source(case, finding, verdict, siblings)
        write_file(path, repro)
        write_file(folder / "issue.md", issue_markdown(repro, finding, verdict))
    finding.repro = str(path.resolve())
