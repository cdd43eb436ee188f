"""Each fault in torch gives a new finding on its witness, with a repro that works. No witness gives one without it."""

import importlib.util

import pytest

from suites.support import sampled, torch_release
from tests.faults import all_faults
from tools.score_witnesses import score

# The rule and the kind of finding that each fault must give.
EXPECTED = {
    "batch_norm_unmarked": "marks/wrong",
    "write_to_slice_unmarked": "marks/wrong",
    "rematerialised_ops_unmarked": "marks/wrong",
    "marks_lost_on_recompile": "marks/wrong",
    "outputs_lose_strides": "layout/strides",
    "graph_sorted_breadth_first": "values/number",
    "seed_fixed_at_compile_time": "random/stuck",
    "bfloat16_accumulator": "values/number",
    "artifact_runs_the_fx_graph": "promises/not generated",
    "saved_tensors_always_donated": "gradients/number",
    "checkpoint_saves_everything": "saved/checkpoint",
    "softmax_without_max": "values/not finite",
    "embedding_padding_ignored": "gradients/number",
    "parallel_reduction_loses_a_thread": "values/number",
    "loss_unmarked": "marks/wrong",
    "interpolation_indices_unmarked": "marks/wrong",
    "replayed_view_takes_its_readers_marks": "marks/wrong",
    "cond_backward_unmarked": "marks/wrong",
    "marks_leak_into_the_next_graph": "marks/wrong",
    "no_grad_graph_unmarked": "marks/wrong",
    "inference_mode_drops_the_bias": "repeat/number",
    "recompile_keeps_the_old_count": "repeat/number",
    "input_write_is_lost": "runs/raises",
    "output_view_is_copied": "effects/aliasing",
    "unused_output_gets_ones": "repeat/number",
    "checkpoint_saves_matmuls": "saved/checkpoint",
    "memory_budget_is_ignored": "saved/budget",
    "configs_are_dropped_before_lowering": "promises/configs at lowering",
    "pass_leaves_remat_off": "promises/config left changed",
    "dropout_drops_too_few": "random/distribution",
    "dropout_backward_draws_again": "gradients/number",
    "draws_in_a_region_share_a_seed": "random/distribution",
    "bfloat16_product_is_truncated": "values/bias",
    "neg_subtracts_from_zero": "values/sign of zero",
    "triton_sum_reads_past_the_mask": "values/number",
    "triton_modulo_takes_the_dividends_sign": "values/number",
    "triton_grid_is_rounded_down": "values/number",
    "tanh_is_too_large": "values/number",
    "addmm_subtracts_its_bias": "values/number",
    "rsqrt_is_too_large": "values/number",
    "silu_backward_is_sigmoid": "gradients/number",
    "three_faults_at_once": "values/number",
}
FAULTS = {name: fault.depth for name, fault in all_faults().items() if not fault.is_in_the_pass}
IN_CI = [name for name, depth in FAULTS.items() if depth != "inductor"][::2]
IN_CI += ["softmax_without_max", "configs_are_dropped_before_lowering", "triton_grid_is_rounded_down"]


def test_every_fault_has_a_row():
    assert set(EXPECTED) == set(FAULTS)


@pytest.mark.slow
@pytest.mark.parametrize("name", sampled(EXPECTED, IN_CI))
def test_fault(name):
    if torch_release() != (2, 13):
        pytest.skip("the faults patch torch 2.13's internals")
    if name.startswith("triton_") and not importlib.util.find_spec("triton"):
        pytest.skip("needs the extra `triton`")
    result = score(name, FAULTS[name])
    assert EXPECTED[name] in [f"{each.check}/{each.kind}" for each in result.new]
    assert result.false_alarms == []
    assert result.repro_works
