"""Which programs a campaign runs: its sources, their weights, and what it keeps."""

import itertools
from collections import Counter

import pytest

from harness.campaign import feedback, plan
from harness.campaign.sources import SOURCES
from harness.core.campaigns import Kept, Progress, reach_of
from harness.core.errors import UsageError
from harness.core.findings import Finding, Verdict
from harness.core.settings import Flags, Settings
from harness.generate.motifs import MOTIFS
from suites.support import command, regression

CASE = regression("one_region").read_text()
QUICK = {**plan.only("motifs"), "catalog": 1, "feedback": 1}  # to draw


def planned(stop, start=0, flags=None, **options):
    return [each for batch in plan.Plan(0, flags or Flags(), **options).batches(start, stop) for each in batch]


def test_batches_hold_each_program_once_wherever_a_campaign_resumes():
    def programs(start):
        batches = list(plan.Plan(0, Flags(), max_ops=2).batches(start, 444))
        assert all(len({(each.job.flags, each.job.optimised) for each in batch}) == 1 for batch in batches)
        return [[(each.index, each.job, each.twisting) for each in batch] for batch in batches]

    whole = programs(0)
    assert [index for batch in whole for index, *_ in batch] == list(range(444))
    assert {len(whole[0]), max(map(len, whole))} == {plan.BATCH, plan.LONG_BATCH}
    assert programs(350) == [batch for batch in whole if batch[-1][0] >= 350]


def test_max_ops_makes_programs_smaller():
    def ops(**options):
        return sum(len(each.program.steps()) for each in planned(60, weights=plan.only("random"), **options))

    assert ops(max_ops=4) < 0.7 * ops()


@pytest.mark.parametrize("depth", ["partition", "inductor"])
def test_each_source_gets_the_share_that_its_weight_says(depth):
    flags = Flags(depth=depth)
    counts = Counter(each.source for each in planned(100, flags=flags, corpus=[CASE], max_ops=2))
    assert counts == +Counter({name: each.weight_for(flags) for name, each in SOURCES.items()})


def test_some_batches_get_inductors_own_optimisation():
    assert {each.job.optimised for each in planned(96, weights=QUICK)} == {False, True}


def test_the_first_round_has_the_motif_of_every_rule_as_it_is_written():
    first = planned(30, flags=Flags(depth="inductor"), weights=plan.only("motifs"))
    untwisted = list(itertools.takewhile(lambda each: not each.twisting, first))
    marks = sum(each.job.source.count("annotate(MARK)") for each in untwisted)
    assert marks == sum(bool(each.fires) for each in MOTIFS) > 35


def test_a_kept_program_is_twisted_only_once_every_worker_has_heard_of_it():
    programs = planned(700, 200, Flags(depth="inductor"), weights=plan.only("feedback"), kept=[Kept(100, CASE)])
    first = next(each.index for each in programs if each.job.source == CASE)
    assert plan.needs_done(first) > 100 >= plan.needs_done(first - plan.LONG_BATCH)


def test_motifs_stay_out_where_the_flags_do_not_suit_them():
    assert not any(SOURCES[each.source].is_text for each in planned(48, flags=Flags(marking="subgraph"), max_ops=2))
    sources = [each.job.source for each in planned(120, flags=Flags(entry="export"), weights=plan.only("motifs"))]
    assert not any("'dynamic'" in each for each in sources)


def test_weights_that_cannot_be_used_are_named(tmp_path):
    with pytest.raises(UsageError, match="No source"):
        planned(1, weights=plan.only())
    for given, message in (("motif=1", "'motifs'"), ("motifs=-1", "NAME=WEIGHT"), ("motifs", "NAME=WEIGHT")):
        done = command("fuzz", "--source", given, "--out", tmp_path / "out")
        assert done.returncode == 2 and message in done.stderr, done.stderr


def test_a_program_is_kept_if_it_holds_and_reaches_a_part_in_a_new_way():
    progress = Progress(0, Flags(), "2.13.0", parts=["lowering.sin", "lowering.cos", "post_grad.addmm"])
    wrong = Finding("values", "number", "inductor", "Wrong.")
    runs = [("float32", []), ("float32", []), ("int8", []), ("float16", [wrong])]
    for each, (dtype, findings) in zip(planned(4, weights=QUICK), runs):
        verdict = Verdict(Settings(), "2.13.0", findings, reached=[f"lowering.sin {dtype} contiguous"])
        feedback.take(progress, each.with_text(CASE), verdict)
    assert [each.program for each in progress.kept] == [0, 2]
    assert {each.kind: each.not_reached for each in reach_of(progress)}["lowering"] == ["lowering.cos"]


def test_a_rule_that_has_no_motif_is_named():
    parts = ["post_grad.addmm", "joint_graph.bmm_to_mm", "post_grad.brand_new", "lowering.sin"]
    assert feedback.notes_on(parts) == ["Rewrite rules that have no motif: post_grad.brand_new."]
