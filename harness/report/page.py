"""One self-contained HTML page for a check or a campaign."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from harness.core.campaigns import Group, Progress, reach_of
from harness.core.changes import Compared
from harness.core.findings import Finding, Verdict
from harness.core.text import plural
from harness.report.drawing import MOST_OPS, draw
from harness.report.modules import Module, module_tree
from harness.report.printout import summary, titles
from harness.report.terminal import by_cause, coverage_text, facts_about, headline, regions_text

_templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
_MOST_PLACES = 6


@dataclass
class Card:
    """Findings with one cause."""

    findings: list[Finding]
    verdict: Verdict

    @property
    def facts(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys(fact for each in self.findings for fact in facts_about(each)))

    @property
    def places(self) -> list[tuple[str, str, str]]:
        """The module, line and source text of the ops that the findings name."""
        ops = [self.verdict.graphs[graph].ops[index] for each in self.findings for graph, index in each.ops]
        untraced = self.verdict.untraced if any(each.kind == "untraced" for each in self.findings) else []
        named = [op for op in untraced if any(op.line in each.message for each in self.findings)]
        places = [(op.module, op.line) for op in ops] + [(op.module, op.line) for op in named]
        texts = self.verdict.source_lines
        return [(module, line, texts.get(line, "")) for module, line in dict.fromkeys(places) if line][:_MOST_PLACES]


@dataclass
class Section:
    name: str
    verdict: Verdict
    findings: list[Finding]
    source: str = ""
    facts: str = ""
    notes: list[str] = field(default_factory=list)
    change: str = ""  # between two versions of torch

    @functools.cached_property
    def modules(self) -> Module:
        return module_tree(self.verdict)

    @property
    def status(self) -> str:
        if self.change:
            return self.change
        if self.findings:
            return "known" if all(each.known for each in self.findings) else "new"
        return "holds" if self.verdict.holds else "not judged"

    @property
    def headline(self) -> str:
        return headline(self.verdict).capitalize()

    @property
    def cards(self) -> list["Card"]:
        return [Card(each, self.verdict) for each in by_cause(self.findings)]

    @property
    def regions(self) -> str:
        return "\n".join(regions_text(self.verdict))

    @property
    def figures(self) -> list[tuple[str, Markup | str]]:
        figures = []
        for number, (title, graph) in enumerate(zip(titles(self.verdict.graphs), self.verdict.graphs)):
            svg = draw(graph, {index for each in self.findings for at, index in each.ops if at == number})
            caption = f"{title}: {plural(len(graph.regions), 'region')}"
            figures.append(
                (caption, Markup(svg) if svg else f"Not drawn. That needs Graphviz, and at most {MOST_OPS} ops.")
            )
        return figures


def check_page(
    cases: list[tuple[str, str, Verdict]], fragment: bool = False, errors: dict[str, str] | None = None
) -> str:
    """Each case is a name, its source and its verdict. A fragment is for a notebook."""
    sections = [Section(name, v, v.findings, source, coverage_text(v.coverage), v.notes) for name, source, v in cases]
    facts = [
        plural(len(cases), "case"),
        plural(sum(v.count() for *_, v in cases), "region"),
        f"torch {cases[0][2].torch_version}",
    ]
    return _render(sections=sections, facts=facts, fragment=fragment, errors=errors)


def diff_page(totals: str, cases: list[Compared], errors: dict[str, str]) -> str:
    """What broke is drawn as the new torch has it, and what is gone as the old one had it."""
    sections = []
    for case in cases:
        regions = [f"old: {summary(case.old)}", f"new: {summary(case.new)}"] if case.moved else []
        changes = [("broke", case.new, case.broke), ("hidden", case.old, case.hidden), ("fixed", case.old, case.fixed)]
        changes = [each for each in changes if each[2]]
        if case.moved and not changes:
            changes = [("moved", case.new, case.new.findings)]
        for change, verdict, findings in changes:
            facts = f"{change}, shown on torch {verdict.torch_version}"
            sections.append(Section(case.name, verdict, findings, case.job.source, facts, regions, change))
    sections.sort(key=lambda each: each.change != "broke")
    return _render(sections=sections, facts=[totals], errors=errors, nothing="Nothing changed.")


def campaign_page(progress: Progress, groups: list[Group]) -> str:
    sections = [
        Section(g.name, g.verdict, [g.finding], g.source, f"{plural(g.count, 'hit')}, {plural(g.ops, 'op')}", g.notes)
        for g in sorted(groups, key=lambda group: bool(group.finding.known))
    ]
    facts = [plural(progress.programs, "program"), f"{progress.through_inductor:,} through Inductor"]
    facts += [plural(progress.regions, "region"), f"seed {progress.seed}", f"torch {progress.torch_version}"]
    facts.append(coverage_text(progress.coverage))
    pairs = {tuple(pair.split()): count for pair, count in progress.pairs.items()}
    features = sorted({first for first, _ in pairs})
    return _render(sections=sections, facts=facts, pairs=pairs, features=features, reach=reach_of(progress))


def _render(**content: Any) -> str:
    return _templates.get_template("page.html.jinja").render(**content)
