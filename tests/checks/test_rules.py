"""Each check fails on a fault, and blames the right stage."""

import pytest

import harness
from harness.api import shared_sandbox
from harness.checks import rules
from harness.core.names import CHECKS
from harness.core.settings import Flags, Job
from suites.support import HOP_CASES, needs_torch, regression
from tests.faults.in_torch.test_witnesses import EXPECTED as IN_TORCH

ONE_REGION = regression("one_region")
STRIDED = """
import torch
from torch.fx.traceback import annotate

def fn(x):
    with annotate({"compile_with_inductor": 0}):
        return torch.sin(x), x[1:]

def make_inputs():
    return torch.randn(4, 4).mT
"""
# The eighth and ninth inputs of its region are the gradients of two outputs.
MANY_TANGENTS = """
import torch
SETTINGS = {"entry": "make_fx"}
def fn(x):
    with torch.fx.traceback.annotate({"compile_with_inductor": 0}):
        return [(x * factor).sin() for factor in range(2, 14)]
def make_inputs():
    return (torch.randn(4, requires_grad=True),)
"""
# The fault, a case that shows it, and the finding's rule, kind and stage.
EXPECTED = [
    ("refuses_a_zero_dim_input", "zero_dim", "runs", "compiling raises", "pass"),
    ("compiles_for_contiguous_inputs", "strided", "runs", "raises", "inductor"),
    ("bakes_in_sizes", "dynamic", "repeat", "number", "pass"),
    ("flushes_nan", regression("not_finite"), "values", "not finite", "pass"),
    ("swaps_two_outputs", HOP_CASES / "side_branch.py", "values", "number", "pass"),
    ("rounds_gradients_through_float16", ONE_REGION, "gradients", "number", "pass"),
    ("lowers_cos_through_float16", regression("gradient_through_complex_numbers"), "values", "number", "inductor"),
    ("lowers_cos_through_float16", regression("gradient_accumulation"), "gradients", "number", "inductor"),
    ("misreads_the_ninth_input", "many_tangents", "gradients", "number", "pass"),
    ("draws_a_seed", ONE_REGION, "effects", "random state", "pass"),
    ("copies_views", "make_fx", "effects", "aliasing", "pass"),
    ("returns_contiguous_results", "strided", "layout", "strides", "pass"),
    ("remembers_its_first_result", ONE_REGION, "repeat", "number", "pass"),
    ("reuses_its_output_buffers", "strided_not", "repeat", "overwritten", "pass"),
    ("leaves_the_backward_unmarked", ONE_REGION, "marks", "wrong", "autograd"),
    ("lets_the_outer_mark_win", HOP_CASES / "nested_same_key.py", "marks", "wrong", "trace"),
    ("shares_marks_with_the_backward", "configs", "promises", "shared annotations", "autograd"),
    ("compiles_nothing", ONE_REGION, "placement", "left outside", "pass"),
    ("runs_the_original", ONE_REGION, "placement", "left outside", "pass"),
    ("compiles_everything", ONE_REGION, "placement", "unmarked inside", "pass"),
    ("compiles_regions_again", ONE_REGION, "placement", "nested", "pass"),
    ("ignores_region_ids", regression("two_region_ids"), "regions", "mixed ids", "pass"),
    ("merges_only_neighbours", regression("independent_op_between"), "regions", "split", "pass"),
    ("drops_configs_in_the_backward", "configs", "regions", "configs", "pass"),
    ("keeps_its_last_inputs", ONE_REGION, "memory", "retained", "pass"),
    ("takes_a_large_workspace", ONE_REGION, "memory", "peak", "pass"),
]
VARIANTS = {
    "strided": STRIDED,
    "many_tangents": MANY_TANGENTS,
    "dynamic": STRIDED.replace(", x[1:]", " * x.shape[0]").replace(".mT", "") + "SETTINGS = {'dynamic': True}\n",
    "strided_not": STRIDED.replace(".mT", ""),
    "make_fx": STRIDED + "SETTINGS = {'entry': 'make_fx'}\n",
    "zero_dim": STRIDED.replace(", x[1:]", "").replace("(4, 4).mT", "(())"),
    "configs": STRIDED.replace(": 0}", ': {"inductor_configs": {"max_fusion_size": 2}}}').replace(
        ".mT", ".requires_grad_()"
    ),
}


NEED_REGION_IDS = ("ignores_region_ids", "merges_only_neighbours")


def skip_if_it_cannot_show(fault):
    if fault in NEED_REGION_IDS:
        needs_torch("2.12", "`inductor_region`")


def case_path(case, folder):
    if case not in VARIANTS:
        return case
    (folder / "case.py").write_text(VARIANTS[case])
    return folder / "case.py"


@pytest.mark.parametrize(("fault", "case", "check", "kind", "stage"), EXPECTED, ids=[row[0] for row in EXPECTED])
def test_a_fault_is_found(fault, case, check, kind, stage, tmp_path, flags):
    skip_if_it_cannot_show(fault)
    depth = "inductor" if stage == "inductor" else "partition"
    report = harness.check_case(
        case_path(case, tmp_path), compiler=f"tests.faults:{fault}", depth=depth, device=flags.device
    )
    assert (check, kind, stage, None) in [(f.check, f.kind, f.stage, f.known) for f in report.findings], report


@pytest.mark.parametrize("case", VARIANTS)
def test_those_cases_hold_with_a_sound_pass(case, tmp_path):
    assert harness.check_case(case_path(case, tmp_path), depth="partition").ok


def test_every_rule_is_shown_to_fail():
    """Against the rules that really run, so that a new file with no row here fails."""
    assert {each.name for each in rules()} == set(CHECKS)
    shown = {row[2] for row in EXPECTED} | {rule.partition("/")[0] for rule in IN_TORCH.values()}
    elsewhere = {"kept", "nested", "collectives", "kernels"}  # in suites/stacks/ and tests/run/test_triton.py
    assert shown | elsewhere == set(CHECKS)


@pytest.mark.parametrize(
    "wrapper", ["passes_through", "hides_the_graph", "works_on_a_copy", "wipes_all_meta_but_values"]
)
def test_a_sound_wrapper_changes_no_verdict(wrapper):
    for name in ("checkpoint_inside", "mutation_between_marks", "two_configs"):
        report = harness.check_case(regression(f"{name}"), compiler=f"tests.passes:{wrapper}", depth="partition")
        assert {each.known for each in report.findings} == ({name} - {"checkpoint_inside"}), report


def test_a_pass_may_keep_regions_from_earlier_programs():
    sandbox = shared_sandbox()
    job = Job.from_file(ONE_REGION, Flags("tests.passes:remembers_regions", depth="partition"))
    assert [(each.findings, each.count()) for each in sandbox.examine_many([job, job])] == [([], 2)] * 2


def test_a_fault_that_looks_like_a_known_finding_is_not_taken_for_it(tmp_path):
    """Torch's pass keeps these two apart, so the mixed configs are this pass's own doing."""
    source = (regression("two_configs")).read_text().replace("torch.tanh(a)", "torch.tanh(b)")
    (tmp_path / "case.py").write_text(source.replace("torch.sin(x)\n", "torch.sin(x)\n    b = torch.exp(a) * 2\n"))
    options = {"compiler": "tests.passes:uses_the_first_configs", "depth": "partition"}
    assert [(f.kind, f.known) for f in harness.check_case(tmp_path / "case.py", **options).findings][-1] == (
        "configs",
        None,
    )
