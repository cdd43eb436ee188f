"""Verdicts and campaigns as text."""

import shlex
import textwrap
from collections.abc import Collection

from harness.core.campaigns import Group, Progress, reach_of
from harness.core.findings import Coverage, Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import Flags
from harness.core.text import plural
from harness.core.versions import notes_on
from harness.report.printout import titles
from harness.report.regions import regions_of

_MOST_LISTED = 8


def facts_about(finding: Finding) -> list[tuple[str, str]]:
    """Each with its label, for the terminal and the page."""
    needed = [each.partition(":")[2] for each in finding.antidotes if not finding.known]
    marks = {True: "it needs a mark", False: "plain torch.compile shows it too, with no mark"}
    facts = [
        ("culprit", finding.culprit and f"the pass {finding.culprit}"),
        ("needs", needed and f"the antidotes {', '.join(needed)}"),
        ("suspect", finding.suspect and f"{finding.suspect}, at {finding.suspect_at}"),
        ("marks", finding.needs_mark is not None and marks[finding.needs_mark]),
        ("base", finding.on_base is not None and ("has it too" if finding.on_base else "does not have it")),
        ("resembles", finding.resembles and f"{finding.resembles}, but {finding.doubt}"),
    ]
    for each in finding.graph_breaks:
        facts += [("break", f"{each.line}: {each.reason}".lstrip(": ")), *(("hint", hint) for hint in each.hints)]
    if (advice := finding.advice) and (finding.known or finding.may_be_known):
        facts += [("cause", advice.cause), ("report", advice.report), ("fixed in", advice.fixed_in)]
        facts += [("avoid it", each) for each in advice.ways_round]
        if not advice.ways_round and finding.depth > Depth.TRACE:
            facts.append(("avoid it", "leave some of it unmarked; `--narrow` or `report.narrow()` finds what"))
    return [(label, str(text)) for label, text in [*facts, ("repro", finding.repro)] if text]


def finding_text(finding: Finding, said: Collection[tuple[str, str]] = ()) -> str:
    """Without the facts that have been `said` of another finding with the same cause."""
    known = f", known as {finding.known}" if finding.known else ""
    facts = [("expected", finding.expected), ("seen", finding.seen)]
    facts += [each for each in facts_about(finding) if each not in said]
    lines = [f"{label + ':':9} {text}" for label, text in facts]
    if finding.first_region:
        lines.insert(2, f"first differs at {finding.first_region}")
    stage = f"stage {finding.stage}" if finding.stage else f"depth {finding.depth}"
    return f"{finding.check} ({stage}{known}): {finding.message}\n" + textwrap.indent("\n".join(lines), "    ")


def by_cause(findings: list[Finding]) -> list[list[Finding]]:
    """Those together that have one known cause or one suspect, or that are about marks lost in tracing."""
    causes: dict[object, list[Finding]] = {}
    for at, finding in enumerate(findings):
        is_a_lost_mark = finding.depth == Depth.TRACE and finding.check in ("marks", "placement")
        causes.setdefault(finding.known or finding.suspect or (is_a_lost_mark and "marks") or at, []).append(finding)
    return list(causes.values())


def coverage_text(coverage: Coverage) -> str:
    nouns = {"marks": "ops' marks"}
    parts = [f"{each['judged']:,} of {each['total']:,} {nouns.get(check, check)}" for check, each in coverage.items()]
    return f"judged: {', '.join(parts)}"


def headline(verdict: Verdict) -> str:
    if verdict.findings:
        return plural(len(verdict.findings), "finding")
    if verdict.kernels_skipped:
        return "its kernels were skipped"
    if verdict.undecided:
        return f"undecided: {verdict.undecided}"
    return "judged only in part, and there every rule holds" if verdict.judged_in_part else "every rule holds"


def verdict_text(name: str, verdict: Verdict, explain: bool = False) -> str:
    roles = dict.fromkeys(graph.role for graph in verdict.graphs)
    counts = ", ".join(f"{verdict.count(role)} {role}" for role in roles) or "none"
    lines = []
    for first, *others in by_cause(verdict.findings):
        said = facts_about(first) if first.known else []
        lines += [finding_text(first), *(finding_text(each, said) for each in others)]
    if explain:
        lines += regions_text(verdict)
    if verdict.narrowing:
        lines.append(str(verdict.narrowing))
    lines.append(coverage_text(verdict.coverage))
    lines += [f"note: {note}" for note in verdict.notes]
    title = f"{name}: {headline(verdict)} (regions: {counts})"
    return "\n".join([title, *(textwrap.indent(line, "  ") for line in lines)])


def regions_text(verdict: Verdict) -> list[str]:
    """Where each region came from, and why it is not one with the region before."""
    lines = []
    for title, graph in zip(titles(verdict.graphs), verdict.graphs):
        for at, region in enumerate(regions_of(graph)):
            lines.append(f"{title} region {at}: {_some(region.ops, ' ')}")
            if region.lines:
                lines.append(f"    lines: {_some(region.lines, ', ')}")
            if region.modules:
                lines.append(f"    modules: {_some(region.modules, ', ')}")
            if at:
                lines.append(f"    apart from region {at - 1}: {region.apart_because}")
    return lines


def _some(items: list[str], separator: str) -> str:
    more = len(items) - _MOST_LISTED
    return separator.join(items[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def command_for(path: str, flags: Flags) -> str:
    return shlex.join(["regional-harness", "check", path, *flags.arguments()])


def _why_it_passes(group: Group) -> str:
    if group.is_from_history:
        return "Findings of earlier campaigns"
    return "Known findings" if group.finding.known else "Other findings that the base has too"


def campaign_text(progress: Progress, groups: list[Group]) -> str:
    lines = []
    for group in groups:
        if group.fails_the_run:
            lines += [
                f"== {group.name}: {plural(group.count or 1, 'hit')}, {plural(group.ops, 'op')}",
                "",
                group.source,
            ]
            lines += [finding_text(group.finding), *(f"    note: {note}" for note in group.notes)]
            flags = Flags(progress.flags.compiler, depth=group.verdict.settings.depth, device=progress.flags.device)
            lines += [f"    again:    {command_for(group.finding.repro or '', flags)}", ""]
    passed = [group for group in groups if not group.fails_the_run]
    for title in dict.fromkeys(map(_why_it_passes, passed)):
        counts = [f"{each.name} ({each.count})" for each in passed if _why_it_passes(each) == title]
        lines.append(textwrap.fill(f"{title}: {', '.join(counts)}", 110, subsequent_indent="  "))
    lines += [f"Note: {note}" for note in (*notes_on(progress.torch_version), *progress.notes)]
    if progress.base:
        lines.append(
            f"Each finding of torch {progress.torch_version} ({progress.commit}) was tried on {progress.base}."
        )
    if progress.skipped:
        lines.append(f"Triton's interpreter could not run the kernels of {plural(progress.skipped, 'program')}.")
    if progress.undecided:
        lines.append(
            f"Undecided, since rounding or a draw hides their numbers: {plural(progress.undecided, 'program')}."
        )
    if progress.spoilt:
        lines.append(f"An antidote broke {plural(progress.spoilt, 'program')}, judged without it.")
    if progress.discarded:
        lines.append(f"Last discarded: {progress.last_discard}")
    if progress.parts:
        counts = [f"{len(each.reached)} of {each.total} {each.kind}s" for each in reach_of(progress)]
        lines.append(f"Reached in Inductor: {', '.join(counts)}")
    lines.append(coverage_text(progress.coverage).capitalize())
    lines.append(
        f"{plural(progress.programs, 'program')} ({progress.through_inductor:,} through Inductor, "
        f"{progress.discarded:,} discarded), {plural(progress.regions, 'region')}, "
        f"{plural(len(groups) - len(passed), 'new finding')} in {progress.seconds:.0f} s with seed {progress.seed}."
    )
    return "\n".join(lines)
