"""Do annotations serve their planned uses?"""

import pytest
import torch
from torch.fx.traceback import annotate
from torch.nn.attention.flex_attention import flex_attention

import harness
from suites.generated import for_programs
from suites.support import HOP_CASES, regression, report_on

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def values_of(key, report):
    """For each graph, each op with the value that it has for the key."""
    ops = [[op for op in graph.ops if op.kind == "tensor" and op.target != "detach"] for graph in report.verdict.graphs]
    return [[(op.target, op.marks.get(key)) for op in each] for each in ops]


def test_a_flex_attention_alone_is_compiled():
    report = report_on(regression("flex_forward"))
    assert report.expect(forward=1, compiled="flex_attention", not_compiled=["tanh", "sin"]).ok


@needs_gpu
def test_a_flex_attention_backward():
    def fn(q, k, v):
        with annotate({"compile_with_inductor": 0}):
            return flex_attention(q, k, v)

    inputs = [torch.randn(1, 2, 128, 16, device="cuda", requires_grad=True) for _ in range(3)]
    harness.check(fn, *inputs, device="cuda").raise_for_findings().expect(compiled="flex_attention_backward")


@pytest.mark.nightly  # every antidote is tried on its finding
def test_b_the_stream_key_is_torchs_own():
    def fn(x):
        with annotate({"stream": 1}):
            a = torch.sin(x)
        return torch.cos(a)

    report = harness.check(fn, torch.randn(4, requires_grad=True), depth="trace")
    assert [each.check for each in report.findings] == ["runs"]


def test_b_a_stream_can_be_named_under_another_key():
    def fn(x):
        with annotate({"my_stream": 1}):
            return torch.sin(x)

    report = harness.check(fn, torch.randn(4, requires_grad=True), depth="trace")
    assert values_of("my_stream", report) == [[("sin", "1")], [("cos", "1"), ("mul", "1")]]


@needs_gpu
def test_b_a_cuda_stream_becomes_an_annotation():
    side = torch.cuda.Stream()

    def fn(x):
        side.wait_stream(torch.cuda.current_stream())
        with side:
            a = torch.sin(x)
        torch.cuda.current_stream().wait_stream(side)
        return torch.cos(a)

    report = harness.check(fn, torch.randn(4, device="cuda"), device="cuda", depth="trace").raise_for_findings()
    streams = dict(values_of("stream", report)[0])
    assert streams["sin"] not in (None, streams["cos"])


def test_c_experts_are_told_apart_forward_and_backward():
    report = report_on(HOP_CASES / "experts.py")
    forward, backward = values_of("module_fqn", report)
    assert report.ok
    assert [name for op, name in forward if op == "mm"] == ["'router'", "'experts.0'", "'experts.1'"]
    assert sorted(name for op, name in backward if op == "mm") == sorted(2 * ["'router'", "'experts.0'", "'experts.1'"])


def test_d_stages_reach_the_backward_but_not_the_sums_of_gradients():
    _, backward = values_of("pp_stage", report_on(HOP_CASES / "twins_in_two_stages.py"))
    assert {stage for op, stage in backward if op == "cos"} == {"0", "1"}
    assert [op for op, stage in backward if stage is None] == ["add"]


def test_e_a_name_finds_an_op_and_its_backward():
    named = [
        [op for op, name in graph if name] for graph in values_of("debug_name", report_on(HOP_CASES / "named_node.py"))
    ]
    assert named == [["exp"], ["mul"]]


@pytest.mark.parametrize("name", ["mark_in_a_mark", "marked_subgraph_in_a_mark"])
def test_f_no_region_is_compiled_inside_another(name):
    assert report_on(HOP_CASES / f"{name}.py").expect(forward=1).ok


def test_f_except_for_a_subgraph_with_marked_and_unmarked_callers():
    assert "nested" in [each.kind for each in report_on(regression("subgraph_marked_and_unmarked")).findings]


@for_programs(12, partitioner="default", features=["decorator"], always=["other_keys", "nesting"], max_ops=12)
def test_any_key_survives_nesting_and_nothing_is_nested(checked):
    assert not checked.verdict.findings
