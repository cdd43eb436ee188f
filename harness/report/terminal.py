"""Verdicts and campaigns as text."""

import shlex
import textwrap

from harness.core.campaigns import Group, Progress
from harness.core.findings import Coverage, Finding, Verdict
from harness.core.settings import Flags
from harness.core.text import plural
from harness.core.versions import notes_on
from harness.report.printout import titles
from harness.report.regions import regions_of

_MOST_LISTED = 8


def finding_text(finding: Finding) -> str:
    known = f", known as {finding.known}" if finding.known else ""
    lines = [f"expected: {finding.expected}", f"seen:     {finding.seen}"]
    if finding.culprit:
        lines.append(f"culprit:  the pass {finding.culprit}")
    if finding.first_region:
        lines.append(f"first differs at {finding.first_region}")
    if finding.antidotes and not finding.known:
        lines.append(f"needs:    the antidotes {', '.join(each.rpartition(':')[2] for each in finding.antidotes)}")
    if finding.repro:
        lines.append(f"repro:    {finding.repro}")
    stage = f"stage {finding.stage}" if finding.stage else f"depth {finding.depth}"
    return f"{finding.check} ({stage}{known}): {finding.message}\n" + textwrap.indent("\n".join(lines), "    ")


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
    lines = [finding_text(each) for each in verdict.findings]
    if explain:
        lines += regions_text(verdict)
    lines.append(coverage_text(verdict.coverage))
    lines += [f"note: {note}" for note in verdict.notes]
    first = f"{name}: {headline(verdict)} (regions: {counts})"
    return "\n".join([first, *(textwrap.indent(line, "  ") for line in lines)])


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
    if known:
        lines.append(textwrap.fill(f"Known findings: {', '.join(known)}", 110, subsequent_indent="  "))
    lines += [f"Note: {note}" for note in notes_on(progress.torch_version)]
    if progress.skipped:
        lines.append(f"Triton's interpreter could not run the kernels of {plural(progress.skipped, 'program')}.")
    if progress.undecided:
        lines.append(
            f"Undecided, since rounding or a draw hides their numbers: {plural(progress.undecided, 'program')}."
        )
    if progress.spoilt:
        lines.append(f"An antidote that was not needed broke {plural(progress.spoilt, 'program')}, judged without it.")
    if progress.discarded:
        lines.append(f"Last discarded: {progress.last_discard}")
    lines.append(coverage_text(progress.coverage).capitalize())
    lines.append(
        f"{plural(progress.programs, 'program')} ({progress.through_inductor:,} through Inductor, "
        f"{progress.discarded:,} discarded), {plural(progress.regions, 'region')}, "
        f"{plural(len(groups) - len(known), 'new finding')} in {progress.seconds:.0f} s with seed {progress.seed}."
    )
    return "\n".join(lines)
