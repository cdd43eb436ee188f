"""What a campaign has reached in Inductor. A program that reaches something new is kept, to be twisted again."""

from harness.campaign.plan import Planned
from harness.core.campaigns import Kept, Progress, kind_of_part
from harness.core.findings import Verdict
from harness.core.names import Depth
from harness.generate.motifs import is_accounted_for
from harness.sandbox.sandbox import Sandbox

_LONGEST_TO_KEEP = 1500  # characters; in a longer program a twist seldom meets what was new
_MOST_KEPT = 4000


def take(progress: Progress, planned: Planned, verdict: Verdict) -> None:
    progress.sources[planned.source] = progress.sources.get(planned.source, 0) + 1
    is_new = False
    for part, _, operands in (each.partition(" ") for each in verdict.reached):
        if operands not in progress.reached.setdefault(part, []):
            progress.reached[part].append(operands)
            is_new = True
    # The twists of one that fails would fail in the same way.
    is_worth_twisting = is_new and not verdict.findings and len(planned.job.source) <= _LONGEST_TO_KEEP
    if is_worth_twisting and len(progress.kept) < _MOST_KEPT:
        progress.kept.append(Kept(planned.index, planned.job.source))


def parts_of_inductor(sandbox: Sandbox) -> list[str]:
    (parts,) = sandbox.run("harness.run.compiled.reach:parts_of_inductor", warm_for=Depth.INDUCTOR)
    return parts


def notes_on(parts: list[str]) -> list[str]:
    strangers = [each for each in parts if kind_of_part(each) == "rewrite rule" and not is_accounted_for(each)]
    return [f"Rewrite rules that have no motif: {', '.join(strangers)}."] if strangers else []
