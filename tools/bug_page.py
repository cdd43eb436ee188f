"""Write docs/torch-bugs.md from the known findings: python tools/bug_page.py"""

import os
from pathlib import Path

from harness.triage import known

PAGE = Path(__file__).resolve().parents[1] / "docs" / "torch-bugs.md"
_STAGES = ("pass", "inductor", "autograd", "trace")
_OPENING = """# Bugs in torch

<!-- Made by tools/bug_page.py from harness/triage/known_findings.toml. Edit that file. -->

The harness knows {total} findings in torch. {silent} of them raise nothing, and those come first. Each symptom is
shown by its case on every version listed. Some share a root, and some are limits of tracing that need no mark.
The causes are a model's reading of torch's source and of the
graphs; torch's maintainers have not confirmed them.

`regional-harness check CASE.py --out DIR` turns a case into a standalone repro and the text of an issue.
"""


def page() -> str:
    entries = sorted(known.builtin(), key=lambda each: _STAGES.index(each.stage))
    lines = [_OPENING.format(total=len(entries), silent=sum(each.silent for each in entries))]
    for silent, title in ((True, "Silent"), (False, "Raising")):
        lines.append(f"## {title}\n")
        for each in (entry for entry in entries if entry.silent == silent):
            case = os.path.normpath(f"suites/regressions/{each.case}")
            facts = [
                f"Cause: {each.cause}",
                f"Stage `{each.stage}`, torch {', '.join(map(str, each.versions)) or '2.13 to 2.16'}.",
            ]
            facts += [f"Case: [{case}](../{case}).", f"Reference pass: {each.reference}."]
            if each.report:
                facts.append(f"Public report: <{each.report}>")
            lines.append("\n".join([f"### {each.name}", "", each.symptom, "", *(f"- {fact}" for fact in facts), ""]))
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
