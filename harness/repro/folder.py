"""A finding's files."""

from pathlib import Path

from harness.core.findings import Finding, Verdict
from harness.core.output import OutFolder
from harness.repro.issue import issue_markdown
from harness.repro.script import repro_source


def write_repro(
    out: OutFolder, name: str, case: str, finding: Finding, verdict: Verdict, siblings: Path | None = None
) -> None:
    path = out.path / "findings" / name / "repro.py"
    # The first release stored no probes, so its findings keep the files that it wrote.
    if finding.probe or not path.exists():
        repro = repro_source(case, finding, verdict, siblings)
        path = out.write(f"findings/{name}/repro.py", repro)
        out.write(f"findings/{name}/issue.md", issue_markdown(repro, finding, verdict))
    finding.repro = str(path.resolve())
