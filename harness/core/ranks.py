"""One verdict from those of all ranks."""

from dataclasses import replace

from harness.core.findings import Finding, Verdict, coverage_of


def of_all_ranks(verdicts: list[Verdict]) -> Verdict:
    """It has rank 0's graphs. A finding that several ranks have is given once, as the first of them saw it."""
    alike: dict[tuple[object, ...], dict[int, Finding]] = {}
    for rank, verdict in enumerate(verdicts):
        for each in verdict.findings:
            sort = each.check, each.kind, each.depth, each.place, *each.traits
            alike.setdefault(sort, {}).setdefault(rank, each)
    findings = []
    for by_rank in alike.values():
        rank, finding = next(iter(by_rank.items()))
        if len(by_rank) < len(verdicts):
            finding.message = f"On rank {', '.join(map(str, by_rank))}: {finding.message}"
        if rank:
            finding.ops = []
        findings.append(finding)
    return replace(
        verdicts[0],
        findings=findings,
        notes=list(dict.fromkeys(note for each in verdicts for note in each.notes)),
        traits=sorted({trait for each in verdicts for trait in each.traits}),
        unjudged_elements=sum(each.unjudged_elements for each in verdicts),
        coverage=coverage_of(*(each.coverage for each in verdicts)),
    )
