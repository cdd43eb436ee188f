"""Each motif as it is written: it holds every rule, and the rewrite rule that it names does fire."""

import pytest

from harness.api import shared_sandbox
from harness.campaign import feedback
from harness.generate.motifs import MOTIFS, in_groups
from harness.program.model import TextProgram
from harness.program.text import joined
from suites.generated import ListRunner
from suites.support import sampled, torch_release

IN_A_PROGRAM = 8
# Their patterns match no graph before then.
FIRE_SINCE = {"misc_patterns.": (2, 14)}


def checked_in_groups(motifs, tally):
    programs = [TextProgram.of(joined([each.source() for each in group])) for group in in_groups(motifs, IN_A_PROGRAM)]
    checked = list(ListRunner("motifs", programs).all_checked(tally))
    assert None not in checked, "a motif must run in eager with the first text in each hole"
    return checked


def test_the_motifs_of_rewrite_rules_hold_and_make_them_fire(tally):
    motifs = [each for each in MOTIFS if each.fires]
    reached = set()
    for checked in checked_in_groups(motifs, tally):
        checked.holds()
        reached.update(each.split()[0] for each in checked.verdict.reached)
    if checked.job.flags.depth != "inductor" or checked.job.flags.compiler or torch_release() < (2, 13):
        return  # other graphs reach Inductor, or none
    assert {"decomposition._softmax", "lowering.exp"} <= reached
    parts = feedback.parts_of_inductor(shared_sandbox())
    tally.update(f"note {note}" for note in feedback.notes_on(parts))
    too_early = tuple(prefix for prefix, release in FIRE_SINCE.items() if torch_release() < release)
    expected = [each for each in motifs if each.fires in parts and not each.fires.startswith(too_early)]
    assert [each.name for each in expected if each.fires not in reached] == []


@pytest.mark.parametrize("third", sampled(range(3), in_ci=[0]))
def test_the_other_motifs_hold(third, tally):
    for checked in checked_in_groups([each for each in MOTIFS if not each.fires][third::3], tally):
        checked.holds()
