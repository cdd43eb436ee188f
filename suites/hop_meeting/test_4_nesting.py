"""What does nesting `annotate` do? Does order matter?"""

import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.fx.traceback import annotate

import harness
from harness.report.printout import printout
from suites.support import HOP_CASES, needs_torch, report_on, scaled


def test_the_order_of_different_keys_does_not_matter():
    first, second = (report_on(HOP_CASES / f"{name}.py") for name in ("stage_round_mark", "mark_round_stage"))
    assert first.ok and second.ok
    assert printout(first.verdict) == printout(second.verdict)


def test_the_inner_value_wins_and_the_outer_returns():
    needs_torch("2.12", "`inductor_region`")
    report = report_on(HOP_CASES / "nested_same_key.py")
    ids = [op.request.region_id for op in report.verdict.graphs[0].ops if op.request and op.target != "detach"]
    assert report.ok and ids == ["0", "1", "0"]


def test_an_inner_value_does_not_inherit_the_outer_ones_configs():
    def fn(x):
        with (
            annotate({"compile_with_inductor": {"inductor_configs": {"max_fusion_size": 2}}}),
            annotate({"compile_with_inductor": {"inductor_region": 1}}),
        ):
            return torch.sin(x)

    (graph,) = harness.check(fn, torch.randn(4), depth="partition").raise_for_findings().verdict.graphs
    assert [op.request.configs for op in graph.ops if op.request] == [()]


KEYS = st.sampled_from(["compile_with_inductor", "pp_stage", "name"])


@settings(max_examples=scaled(8))
@given(st.lists(st.dictionaries(KEYS, st.integers(0, 9)), min_size=1, max_size=4))
def test_nested_marks_merge_key_by_key(levels):
    def nested(x, rest):
        if not rest:
            return torch.sin(x)
        with annotate(rest[0]):
            return nested(x, rest[1:])

    report = harness.check(lambda x: nested(x, levels), torch.randn(4, requires_grad=True), depth="partition")
    merged = {key: str(value) for level in levels for key, value in level.items()}
    assert report.ok
    assert [op.marks for graph in report.verdict.graphs for op in graph.ops if op.kind == "tensor"] == [merged] * 3
