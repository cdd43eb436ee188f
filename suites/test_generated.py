"""Properties of programs that Hypothesis draws from `harness.programs`.

Each names the rules that it is about. Any other rule that a program breaks fails it too.
"""

from harness.core.names import Way
from harness.generate.tour import TOURED
from harness.program.edits import on_two_threads, with_inductors_own_draws
from suites.generated import ListRunner, for_programs

NUMBERS = ("values", "gradients")
REGIONS = ("marks", "placement", "regions")  # each op's marks, its region, and that no two regions could be one
TRAINING = [["inference"], ["no_grad"], ["detach"]]  # to avoid


# With the regions run uncompiled, results must be the same bit for bit.


@for_programs(20, always=["nesting", "other_keys"], max_ops=16)
def test_under_nested_marks_each_op_is_in_the_region_of_its_innermost(checked):
    checked.holds(*REGIONS)
    checked.holds(*NUMBERS)


@for_programs(12, always=["many_regions", "ids", "configs"], max_ops=16, cured=True)
def test_interleaved_ops_split_a_region_only_if_they_are_on_its_path(checked):
    checked.holds(*REGIONS)
    checked.holds(*NUMBERS)


@for_programs(12, always=["selective", "checkpoint", "matmul"], avoid=TRAINING, entry="compile", max_ops=12)
def test_a_selective_checkpoint_recomputes_what_its_policy_says_with_its_marks(checked):
    checked.holds("saved")
    checked.holds(*REGIONS)
    checked.holds(*NUMBERS)


@for_programs(16, always=["duplicates"], avoid=TRAINING, entry="compile", partitioner="min_cut", max_ops=12, cured=True)
def test_duplicate_ops_keep_their_own_marks(checked):
    checked.holds(*REGIONS)
    checked.holds(*NUMBERS)


@for_programs(16, always=["inplace", "input_writes", "views", "strided"], max_ops=12, cured=True)
def test_writes_and_views_keep_their_order_and_their_memory(checked):
    checked.holds("effects", "layout")
    checked.holds(*NUMBERS)


@for_programs(8, always=["size_math", "dynamic"], entry="compile", max_ops=8)
def test_regions_hold_at_other_sizes(checked):
    checked.holds("repeat")


@for_programs(6, always=["matmul"], entry="compile", max_ops=6, ways=(Way.AGAIN, Way.WITHOUT_GRADIENTS))
def test_a_recompile_and_a_call_without_gradients_keep_the_marks(checked):
    checked.holds(*REGIONS)
    checked.holds("repeat")


@for_programs(6, always=["model"], max_ops=4, cured=True)
def test_a_step_shaped_like_a_model_keeps_its_marks(checked):
    checked.holds(*REGIONS)


@for_programs(6, always=["cond"], features=[], avoid=TRAINING, entry="compile", max_ops=4, cured=True)
def test_control_flow_keeps_its_marks_in_the_backward(checked):
    checked.holds(*REGIONS)


@for_programs(
    10, always=["graph_break"], features=["no_grad", "module", "hooks"], entry="compile", max_ops=8, cured=True
)
def test_marks_last_across_a_graph_break_and_no_further(checked):
    checked.holds(*REGIONS)


@for_programs(26, entry="make_fx", cured=True)
def test_any_whole_step_holds_every_rule(checked):
    checked.holds()


# Through Inductor, results must stay within the bound.


@for_programs(16, "inductor", always=["nesting", "configs"], features=[], max_ops=6)
def test_values_and_gradients_under_nested_marks(checked):
    checked.holds(*NUMBERS)
    checked.holds("promises")


@for_programs(16, "inductor", always=["ids", "views", "strided", "reduction"], features=[], max_ops=6, cured=True)
def test_values_and_gradients_with_interleaved_ops(checked):
    checked.holds(*NUMBERS)
    checked.holds("layout")


@for_programs(12, "inductor", always=["selective", "matmul"], features=[], max_ops=6, cured=True)
def test_values_and_gradients_under_selective_checkpointing(checked):
    checked.holds(*NUMBERS)


@for_programs(12, "inductor", always=["duplicates", "keywords"], avoid=TRAINING, max_ops=8, cured=True)
def test_values_and_gradients_of_duplicate_ops(checked):
    checked.holds(*NUMBERS)


@for_programs(16, "inductor", always=["random"], features=[], max_ops=6, edit=with_inductors_own_draws)
def test_values_and_gradients_behind_inductors_own_draws(checked):
    checked.holds(*NUMBERS)
    checked.holds("random")


@for_programs(14, "inductor", always=["inplace", "input_writes", "integers"], max_ops=8, cured=True)
def test_writes_and_integers_through_inductor(checked):
    checked.holds("effects")
    checked.holds(*NUMBERS)


@for_programs(8, "inductor", always=["hard_numbers"], features=[], entry="make_fx", max_ops=2, edit=on_two_threads)
def test_kernels_with_long_sums_and_extreme_values(checked):
    checked.holds(*NUMBERS)


@for_programs(12, "inductor", always=["bfloat16", "reduction"], features=["hard_numbers"], entry="make_fx", max_ops=4)
def test_kernels_in_bfloat16(checked):
    checked.holds(*NUMBERS)


def test_each_op_of_the_table_in_a_region(tally):
    reached = set()
    for checked in filter(None, ListRunner.through_the_table_of_ops().all_checked(tally)):
        checked.holds()
        reached.update(step.op for step in checked.program.steps())
    assert [op.name for op in TOURED if op.name not in reached] == []
