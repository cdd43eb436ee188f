"""Verdicts and campaigns as text."""

import itertools
import shlex
import textwrap

from harness.campaign.store import Progress
from harness.checks.separation import Separation
from harness.records import Finding, Graph, Verdict
from harness.report.printout import titles
from harness.settings import Flags
from harness.triage.groups import Group
from harness.versions import notes_on

_MOST_LISTED = 8


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def finding_text(finding: Finding) -> str:
    known = f", known as {finding.known}" if finding.known else ""
    lines = [f"expected: {finding.expected}", f"seen:     {finding.seen}"]
    lines += [f"first differs at {finding.details['first']}"] if "first" in finding.details else []
    lines += [f"repro:    {finding.repro}"] if finding.repro else []
    stage = f"stage {finding.stage}" if finding.stage else f"depth {finding.depth}"
    return f"{finding.check} ({stage}{known}): {finding.message}\n" + textwrap.indent("\n".join(lines), "    ")


def verdict_text(name: str, verdict: Verdict, explain: bool = False) -> str:
    outcome = plural(len(verdict.findings), "finding") if verdict.findings else "every rule holds"
    roles = dict.fromkeys(graph.role for graph in verdict.graphs)
    counts = ", ".join(f"{verdict.count(role)} {role}" for role in roles) or "none"
    lines = [finding_text(each) for each in verdict.findings]
    lines += regions_text(verdict) if explain else []
    lines += [f"note: {note}" for note in verdict.notes]
    return "\n".join([f"{name}: {outcome} (regions: {counts})", *(textwrap.indent(line, "  ") for line in lines)])


def regions_text(verdict: Verdict) -> list[str]:
    """Where each region came from, and why it is not one with the region before."""
    lines = []
    for title, graph in zip(titles(verdict.graphs), verdict.graphs):
        reasons = reasons_apart(graph)
        for at, number in enumerate(graph.regions_in_order()):
            ops = [graph.ops[index] for index in graph.regions[number].ops if graph.ops[index].kind == "tensor"]
            lines.append(f"{title} region {at}: {_some([op.target for op in ops], ' ')}")
            for label, values in (("lines", [op.line for op in ops]), ("modules", [op.module for op in ops])):
                lines += [f"    {label}: {_some(list(dict.fromkeys(filter(None, values))), ', ')}"] * any(values)
            lines += [f"    apart from region {at - 1}: {reasons[at]}"] if at else []
    return lines


def reasons_apart(graph: Graph) -> list[str]:
    """For each region in order, why it was not merged with the one before."""
    separation, reasons = Separation(graph), [""]
    for first, second in itertools.pairwise(graph.regions_in_order()):
        reason = separation.reason(first, second) or "no reason"
        if reason == "a path between them" and (op := separation.between(first, second)):
            reason += f", through {'' if op.request else 'the unmarked '}`{op.target}`" + f" from {op.line}" * bool(
                op.line
            )
        reasons.append(reason)
    return reasons


def _some(items: list[str], separator: str) -> str:
    more = len(items) - _MOST_LISTED
    return separator.join(items[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def command_for(path: str, flags: Flags) -> str:
    return shlex.join(["regional-harness", "check", path, *flags.arguments()])


def campaign_text(progress: Progress, groups: list[Group]) -> str:
    lines = []
    for group in groups:
        if not group.finding.known:
            lines += [
                f"== {group.name}: {plural(group.count or 1, 'hit')}, {plural(group.ops, 'op')}",
                "",
                group.source,
            ]
            lines += [finding_text(group.finding), *(f"    note: {note}" for note in group.notes)]
            flags = Flags(progress.flags.compiler, depth=group.verdict.settings.depth, device=progress.flags.device)
            lines += [f"    again:    {command_for(group.finding.repro or '', flags)}", ""]
    known = [f"{group.name} ({group.count})" for group in groups if group.finding.known]
    lines += [textwrap.fill(f"Known findings: {', '.join(known)}", 110, subsequent_indent="  ")] * bool(known)
    lines += [f"Note: {note}" for note in notes_on(progress.torch_version)]
    lines += [f"Last discarded: {progress.last_discard}"] * bool(progress.discarded)
    lines.append(
        f"{plural(progress.programs, 'program')} ({progress.through_inductor:,} through Inductor, "
        f"{progress.discarded:,} discarded), {plural(progress.regions, 'region')}, "
        f"{plural(len(groups) - len(known), 'new finding')} in {progress.seconds:.0f} s with seed {progress.seed}."
    )
    return "\n".join(lines)
