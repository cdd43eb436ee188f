"""With an op in the middle that does not disturb the topology, is it still one subgraph?"""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.fx.traceback import annotate

import harness
from suites.support import HOP_CASES, regression, report_on, scaled


@pytest.mark.parametrize(
    ("path", "forward"),
    [
        (regression("independent_op_between"), "exp [sin tanh] add"),
        (HOP_CASES / "side_branch.py", "[sin tanh] exp"),
        (HOP_CASES / "unconnected_marks.py", "exp [sin cos]"),
        (regression("dependent_op_between"), "[sin] exp [tanh]"),
    ],
    ids=lambda value: getattr(value, "stem", ""),
)
def test_only_an_op_on_the_path_splits_a_region(path, forward):
    report = report_on(path)
    assert report.ok
    assert report.summary.split(" || ")[0] == forward


@settings(max_examples=scaled(8))
@given(st.lists(st.sampled_from(["elsewhere", "reads", "on the path"]), min_size=1, max_size=6))
def test_each_op_on_the_path_adds_one_region(middles):
    def fn(x, y):
        others = []
        for middle in middles:
            with annotate({"compile_with_inductor": 0}):
                x = torch.sin(x)
            if middle == "on the path":
                x = torch.cos(x)
            else:
                others.append(torch.exp(x if middle == "reads" else y))
        with annotate({"compile_with_inductor": 0}):
            return torch.tanh(x), others

    report = harness.check(fn, torch.randn(4), torch.randn(4), depth="partition")
    assert report.expect(forward=1 + middles.count("on the path")).ok
