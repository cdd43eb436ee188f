"""Write docs/torch-bugs.md from the known findings: python tools/bug_page.py"""

import os
from pathlib import Path

from harness.core.names import Stage
from harness.triage import known

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "torch-bugs.md"
_STAGES = (Stage.PASS, Stage.INDUCTOR, Stage.AUTOGRAD, Stage.TRACE)
STANDINGS = {
    "regional": "Bugs that need a mark",
    "general": "Bugs that show without a mark",
    "unspecified": "Intended or unspecified",
    "recipe": "Caused by how the `make_fx` entry traces",
}
_OPENING = """# Bugs in torch

<!-- Made by tools/bug_page.py from harness/triage/known_findings.toml. Edit that file. -->

Findings that one antidote cures count as one cause. In each class the silent ones, which raise nothing, come first.

| class | causes | silent |
|---|---|---|
{rows}

Each symptom is shown by its case on the versions listed, which `tools/bug_versions.py` tests. `tools/bug_claims.py`
tests whether it needs a mark and whether it is silent. The causes and the last two classes are a model's reading of
torch's source and of the graphs; torch's maintainers have not confirmed them.

`regional-harness check CASE.py --out DIR` turns a case into a standalone repro and the text of an issue.
[Known findings](known-findings.md) shows how to switch an antidote on.
"""


def causes(entries: list[known.KnownFinding]) -> int:
    return len({each.antidote or each.name for each in entries})


def page() -> str:
    entries = sorted(known.builtin(), key=lambda each: (not each.silent, _STAGES.index(Stage(each.stage))))
    rows, sections = [], []
    for standing, title in STANDINGS.items():
        members = [each for each in entries if each.standing == standing]
        silent = [each for each in members if each.silent]
        rows.append(f"| {title} | {causes(members)} | {causes(silent)} |")
        sections += [f"## {title}\n", *map(_section, members)]
    return "\n".join([_OPENING.format(rows="\n".join(rows)), *sections])


def _section(entry: known.KnownFinding) -> str:
    case = os.path.relpath(entry.case_in(ROOT / "suites" / "regressions"), ROOT)
    versions = f", torch {', '.join(map(str, entry.versions))}" if entry.versions else ""
    facts = [
        f"Cause: {entry.cause}",
        f"{'Silent' if entry.silent else 'Not silent'}, stage `{entry.stage}`{versions}.",
        f"Case: [{case}](../{case}).",
        _how_it_is_known(entry),
        f"Reference pass: {entry.reference}.",
    ]
    if entry.report:
        facts.append(f"Public report: <{entry.report}>")
    return "\n".join([f"### {entry.name}", "", entry.symptom, "", *(f"- {fact}" for fact in facts), ""])


def _how_it_is_known(entry: known.KnownFinding) -> str:
    if entry.antidote:
        module, _, name = entry.antidote.partition(":")
        path = f"{module.replace('.', '/')}.py"
        return f'Antidote: `harness.antidote("{entry.name}")`, which is `{name}` in [{path}](../{path}).'
    return f"Known by {entry.how_it_is_known() or 'its symptom and traits alone'}."


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
