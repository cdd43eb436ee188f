"""From a bare verdict to one whose findings have a stage and, if they are known, a name.

A matcher says only that a finding looks like a known one. It is that one if it goes away under the antidote or, where
there is none, if it comes from the place that the matcher names.
"""

from collections.abc import Callable
from dataclasses import replace

from harness.core.findings import Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import TORCH_PASSES, Job
from harness.triage.blame import at_depth, blame
from harness.triage.known import KnownFinding, antidotes_of, matching

Examine = Callable[[Job], Verdict]


def judge(job: Job, examine: Examine, known: list[KnownFinding]) -> Verdict:
    verdict = name_known(examine(job), job, examine, known)
    for antidotes in dict.fromkeys(tuple(each.antidotes) for each in verdict.findings):
        control = replace(needed_for(verdict, job), antidotes=antidotes)
        findings = [each for each in verdict.findings if tuple(each.antidotes) == antidotes]
        blame(verdict, lambda depth, control=control: examine(at_depth(control, depth)), findings)  # type: ignore[misc]
    return verdict


def with_torch_pass(job: Job, verdict: Verdict, depth: Depth) -> Job:
    return replace(job, flags=replace(job.flags, compiler=TORCH_PASSES[verdict.settings.marking], depth=depth))


def needed_for(verdict: Verdict, job: Job) -> Job:
    """Without the ways of calling that found nothing."""
    return replace(job, ways=tuple(way for way in job.ways if way in verdict.ways))


def name_known(verdict: Verdict, job: Job, examine: Examine, known: list[KnownFinding]) -> Verdict:
    """It also adds the new findings that show once the antidotes of the known ones are on."""
    job = needed_for(verdict, job)
    version = verdict.torch_version
    # What is still there with an antidote on has another cause.
    known = [each for each in known if each.antidote_for(version) not in job.antidotes]
    suspects = [(finding, list(matching(finding, verdict, known))) for finding in verdict.findings]
    curable = [(finding, entries) for finding, entries in suspects if antidotes_of(entries, version)]
    if entry := _sole_cause(suspects, version, job, examine):
        for finding in verdict.findings:
            finding.known, finding.antidotes = entry.name, list(job.antidotes)
        return verdict
    left: list[Finding] = []
    suspected = [entry for _, entries in curable for entry in entries]
    if curable:
        antidotes = antidotes_of(suspected, version)
        left = _new_with(antidotes, max(finding.depth for finding, _ in curable), job, examine, known)
    findings = []
    for finding, entries in suspects:
        finding.antidotes = list(job.antidotes)
        survivor = next((each for each in left if _alike(each, finding)), None)
        if not antidotes_of(entries, version):
            finding.known = _known_by_its_place(finding, entries, verdict, job, examine)
        elif survivor is None:
            finding.known = _cured_by(finding, entries, suspected, version, job, examine)
        elif survivor.seen != finding.seen:
            continue  # a known bug had a share in it, so the survivor speaks for it
        findings.append(finding)
    new = [each for each in findings if not each.known]
    verdict.findings = findings + [each for each in left if not any(_alike(each, other) for other in new)]
    return verdict


def _sole_cause(
    suspects: list[tuple[Finding, list[KnownFinding]]], version: str, job: Job, examine: Examine
) -> KnownFinding | None:
    """Where several are suspected, the first nearly always explains all. One run then spares one for each."""
    suspected = [entry for _, entries in suspects for entry in entries]
    if len(antidotes_of(suspected, version)) < 2:
        return None
    first, antidote = suspected[0], suspected[0].antidote_for(version)
    if not antidote or any(first not in entries for _, entries in suspects):
        return None
    depth = max(finding.depth for finding, _ in suspects)
    cured = examine(replace(at_depth(job, depth), antidotes=(*job.antidotes, antidote)))
    return None if cured.findings else first


def with_needed_antidotes(job: Job, examine: Examine, known: list[KnownFinding]) -> Verdict:
    """Of the job's antidotes, with only those for the known findings that the case really has.

    Any other changes torch for no reason, so what shows only with that one on is no bug of torch's.
    """
    needed: tuple[str, ...] = ()
    while True:
        attempt = replace(job, antidotes=needed)
        verdict = name_known(examine(attempt), attempt, examine, known)
        names = {each.known for each in verdict.findings}
        cures = antidotes_of([each for each in known if each.name in names], verdict.torch_version)
        more = tuple(each for each in cures if each in job.antidotes and each not in needed)
        if None in names or not more:
            return verdict
        needed += more


def _new_with(
    antidotes: tuple[str, ...], depth: Depth, job: Job, examine: Examine, known: list[KnownFinding]
) -> list[Finding]:
    job = replace(at_depth(job, depth), antidotes=job.antidotes + antidotes)
    new = [each for each in name_known(examine(job), job, examine, known).findings if not each.known]
    for finding in new:
        finding.ops = []  # they are those of other graphs
    return new


def _alike(first: Finding, second: Finding) -> bool:
    return (first.check, first.depth, first.place) == (second.check, second.depth, second.place)


def _cured_by(
    finding: Finding,
    entries: list[KnownFinding],
    suspected: list[KnownFinding],
    version: str,
    job: Job,
    examine: Examine,
) -> str:
    """It looks like `entries`, and the antidotes of all the `suspected` cure it. The first to do so alone names it."""
    candidates = {each.name: each for each in (*entries, *suspected) if each in entries or each.antidote_for(version)}
    if len({each.antidote_for(version) for each in candidates.values()}) > 1:
        for entry in candidates.values():
            if antidote := entry.antidote_for(version):
                alone = examine(replace(at_depth(job, finding.depth), antidotes=(*job.antidotes, antidote)))
                if not any(_alike(each, finding) for each in alone.findings):
                    return entry.name
        # None does, so it is one of those that are known by their place, or several at once.
        entries = sorted(entries, key=lambda each: bool(each.antidote_for(version)))
    return entries[0].name


def _known_by_its_place(
    finding: Finding, entries: list[KnownFinding], verdict: Verdict, job: Job, examine: Examine
) -> str | None:
    """Another pass's fault can look just like a bug in torch's. So under one, torch's pass must show it too."""
    if not entries:
        return None
    entry = entries[0]
    in_torchs_pass = finding.place.in_torchs_pass if finding.place else verdict.settings.uses_torch_pass
    if not entry.in_torch or finding.depth == Depth.TRACE or in_torchs_pass:
        return entry.name
    control = examine(with_torch_pass(job, verdict, finding.depth))
    same = [each for each in control.findings if each.check == finding.check and any(matching(each, control, [entry]))]
    if finding.depth == Depth.PARTITION:
        return entry.name if any(each.seen == finding.seen for each in same) else None
    # Where torch's pass fails before Inductor, it has nothing to say against the match.
    fails_sooner = any(each.check == "runs" and each.depth == Depth.PARTITION for each in control.findings)
    return entry.name if same or fails_sooner else None
