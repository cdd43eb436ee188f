"""A known finding hides nothing else, and a model with wrong numbers does not pass."""

import pytest
import torch
import torch.nn.functional as F
from torch.fx.passes.regional_inductor import regional_inductor
from torch.fx.traceback import annotate

import harness

MARK = {"compile_with_inductor": 0}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def tripling(applies):
    """Torch's pass, but the first result of each graph that `applies` to is three times too large."""

    def compiler(gm, example_inputs):
        hit = applies(gm)
        compiled = regional_inductor(gm, example_inputs)

        def run(args):
            first, *rest = compiled(args)
            return [first * 3, *rest]

        run._boxed_call = True
        return run if hit else compiled

    return compiler


def is_backward(gm):
    return any(node.name.startswith("tangents") for node in gm.graph.find_nodes(op="placeholder"))


def test_a_known_finding_does_not_hide_a_pass_that_is_wrong_in_inference():
    def fn(x):
        with annotate({"compile_with_inductor": {"inductor_configs": {"emulate_precision_casts": False}}}):
            y = x.sin()
        with annotate({"compile_with_inductor": {"inductor_configs": {"emulate_precision_casts": True}}}):
            return y.tanh()

    def saves_nothing(gm):
        return not is_backward(gm) and len(gm.graph.output_node().args[0]) == 1

    report = harness.check(
        fn, torch.randn(4, 4, requires_grad=True), compiler=tripling(saves_nothing), depth="partition"
    )
    assert any(not finding.known for finding in report.findings)


def test_a_known_wrong_gradient_does_not_hide_a_pass_that_triples_it():
    def fn(x):
        with annotate(MARK):
            return F.hardshrink(x) * 2

    x = torch.randn(8, 8).fill_diagonal_(torch.nan).requires_grad_()
    report = harness.check(fn, x, compiler=tripling(is_backward), depth="partition")
    assert any(not finding.known for finding in report.findings)


def test_wrong_values_from_a_known_bug_fail_the_users_test(regional_check):
    def fn(x):
        buffer = x.clone()
        with annotate(MARK):
            before = buffer * 2
        buffer.add_(1)
        with annotate(MARK):
            return before + buffer * 2

    with pytest.raises(AssertionError, match="mutation_between_marks"):
        regional_check(fn, torch.randn(4, 4), entry="make_fx", depth="partition")
