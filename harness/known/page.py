"""The list of torch's bugs, docs/torch-bugs.md."""

from harness.core.names import Stage
from harness.known.bug import Bug

_STAGES = (Stage.PASS, Stage.INDUCTOR, Stage.AUTOGRAD, Stage.TRACE)
STANDINGS = {
    "regional": "Bugs that need a mark",
    "general": "Bugs that show without a mark",
    "unspecified": "Intended or unspecified",
    "recipe": "Caused by how the `make_fx` entry traces",
}
_OPENING = """# Bugs in torch

<!-- Made by tools/bug_page.py from the entries in harness/known/bugs/. Edit those. -->

Findings that one antidote cures count as one cause. In each class the silent ones, which raise nothing, come first.

| class | causes | silent |
|---|---|---|
{rows}

`regional-harness known` shows which of them your torch has. `tools/bug_claims.py` tests whether each needs a mark and
whether it is silent. The causes and the last two classes are a model's reading of torch's source and of the graphs;
torch's maintainers have not confirmed them.

`regional-harness check CASE.py --out DIR` turns a case into a standalone repro and the text of an issue.
[Known findings](known-findings.md) shows how to switch an antidote on.
"""


def bug_page(bugs: list[Bug]) -> str:
    bugs = sorted(bugs, key=lambda each: (not each.silent, _STAGES.index(Stage(each.stage)), each.name))
    rows, sections = [], []
    for standing, title in STANDINGS.items():
        members = [each for each in bugs if each.standing == standing]
        silent = [each for each in members if each.silent]
        rows.append(f"| {title} | {_causes(members)} | {_causes(silent)} |")
        sections += [f"## {title}\n", *map(_section, members)]
    return "\n".join([_OPENING.format(rows="\n".join(rows)), *sections])


def _causes(bugs: list[Bug]) -> int:
    return len({each.antidote_of or each.name for each in bugs})


def _section(bug: Bug) -> str:
    since = f" Since torch {bug.since}." if bug.since else ""
    fixed = f" Fixed in {bug.fixed_in}." if bug.fixed_in else ""
    contents = "case and antidote" if bug.antidote else "case"
    facts = {
        f"Cause: {bug.cause}": True,
        f"{'Silent' if bug.silent else 'Not silent'}, stage `{bug.stage}`.{since}{fixed}": True,
        f"[Its folder](../harness/known/bugs/{bug.name}) has its {contents}.": True,
        f"Way round: `{bug.config}`.": bug.config,
        f"Reference pass: {bug.reference}.": bug.reference,
        f"Public report: <{bug.report}>": bug.report,
    }
    return "\n".join([f"### {bug.name}", "", bug.symptom, "", *(f"- {fact}" for fact, has in facts.items() if has), ""])
