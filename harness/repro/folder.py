"""A finding's files."""

from pathlib import Path

from harness.core.findings import Finding, Verdict
from harness.core.names import Depth
from harness.core.output import OutFolder
from harness.repro.issue import issue_markdown
from harness.repro.script import repro_source


def write_repro(
    out: OutFolder, name: str, case: str, finding: Finding, verdict: Verdict, siblings: Path | None = None
) -> None:
    """A model that was checked from Python, and of which no part fails by itself, has no `case` and gets no repro."""
    path = out.path / "findings" / name / "repro.py"
    # The first release stored no probes, so its findings keep the files that it wrote.
    if finding.probe or not path.exists():
        repro = repro_source(case, finding, verdict, siblings) if case else ""
        path = out.write(f"findings/{name}/repro.py", repro) if repro else path
        out.write(f"findings/{name}/issue.md", issue_markdown(repro, finding, verdict))
    if finding.depth == Depth.INDUCTOR and (code := _generated_code(verdict)):
        out.write(f"findings/{name}/generated_code.txt", code)
    finding.repro = str(path.resolve()) if case else None


def _generated_code(verdict: Verdict) -> str:
    parts = []
    for graph in verdict.graphs:
        for at, number in enumerate(graph.regions_in_order()):
            if code := graph.regions[number].code:
                parts.append(f"# ==== {graph.role} region {at} ====\n\n{code}")
    return "\n\n".join(parts)
