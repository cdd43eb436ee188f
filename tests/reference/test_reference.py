"""The reference pass as a backend, and its cutting for other backends."""

import ast
import gc

import pytest
import torch
from torch import nn
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint

import harness
from harness import reference
from harness.reference import cut_by_annotation, scope
from suites.support import REFERENCE, REFERENCE_PARTITIONER, ROOT, regression

MARK = {"compile_with_inductor": 0}


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch._dynamo.reset()


@pytest.mark.parametrize("partitioner", ["default", "min_cut"])
def test_the_backend(partitioner):
    model = nn.Sequential(scope(MARK)(nn.Tanh()), nn.Linear(4, 4))
    x = torch.randn(4, 4, requires_grad=True)
    compiled = torch.compile(model, backend=reference.aot_eager_regional_inductor(partitioner))
    compiled(x).sum().backward()
    with torch.profiler.profile() as profile:
        (got,) = torch.autograd.grad(compiled(x).sum(), x)
    torch.testing.assert_close(got, torch.autograd.grad(model(x).sum(), x)[0])
    assert {"aten::tanh", "aten::tanh_backward", "aten::addmm"} & {each.name for each in profile.events()} == {
        "aten::addmm"
    }


def test_its_partitioner_keeps_twins_apart_and_still_merges_equals():
    assert harness.check_case(regression("cse_twin"), compiler=REFERENCE, partitioner=REFERENCE_PARTITIONER).ok
    report = harness.check(
        lambda x: x.sin() * x.sin(),
        torch.randn(4, requires_grad=True),
        partitioner=REFERENCE_PARTITIONER,
        depth="trace",
    )
    assert report.summary.startswith("sin mul ||")


def test_checkpointed_blocks_stay_apart_and_save_memory():
    def block(x):
        for _ in range(6):
            x = torch.sin(x)
        return x

    def fn(x):
        with annotate(MARK):
            for _ in range(6):
                x = checkpoint(block, x, use_reentrant=False)
        return x

    options = {"partitioner": "min_cut", "depth": "partition"}
    x = torch.randn(128, 128, requires_grad=True)
    assert harness.check(fn, x, compiler=REFERENCE, **options).expect(forward=1, backward=6).ok
    harness.check(fn, x, **options).expect(backward=1)


def test_an_unknown_config_is_refused():
    fn = scope({"compile_with_inductor": {"inductor_configs": {"no_such": 1}}})(lambda x: x.sin())
    with pytest.raises(Exception, match="no_such"):
        torch.compile(fn, backend=reference.aot_eager_regional_inductor())(torch.randn(4))


def test_each_scoped_module_becomes_one_call_module_in_dynamos_graph():
    model = nn.Sequential(
        nn.Linear(4, 4), nn.ReLU(inplace=True), nn.Sequential(nn.Linear(4, 4), nn.GELU()), nn.Linear(4, 4)
    )
    scope(lambda name: {"part": name})(model, "1", "2")
    parts = []

    def backend(gm, example_inputs):
        calls = cut_by_annotation(gm, "part").graph.find_nodes(op="call_module")
        parts.extend(node.meta["custom"]["part"] for node in calls)
        return gm

    x = torch.randn(4, 4)
    torch.testing.assert_close(torch.compile(model, backend=backend)(x), model(x))
    assert parts == ["1", "2"]


def test_cutting_keeps_ops_on_their_side_of_a_write_and_of_no_grad():
    def fn(x, y):
        with annotate({"part": 0}):
            before = x * y
        x += 1
        with torch.no_grad(), annotate({"part": 0}):
            frozen = y * 2
        with annotate({"part": 0}):
            return before + x, frozen

    y = torch.ones(2, requires_grad=True)
    with torch.no_grad():
        expected = fn(torch.ones(2), y)
    got = torch.compile(fn, backend=lambda gm, _: cut_by_annotation(gm, "part"))(torch.ones(2), y)
    torch.testing.assert_close(got, expected)
    assert [each.requires_grad for each in got] == [True, False]


@pytest.mark.parametrize("collecting", [True, False])
def test_cutting_leaves_the_garbage_collector_as_it_was(collecting):
    gm = torch.fx.symbolic_trace(lambda x: x.sin())
    gm.graph.output_node().args[0].meta["custom"] = {"part": 0}
    (gc.enable if collecting else gc.disable)()
    try:
        assert cut_by_annotation(gm, "part").graph.find_nodes(op="call_module")
        assert gc.isenabled() == collecting
    finally:
        gc.enable()


def imported_by(package):
    trees = (ast.parse(path.read_text()) for path in (ROOT / "harness" / package).glob("*.py"))
    return {node.module for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}


def test_it_shares_no_code_with_the_checks():
    assert all(name.startswith("harness.reference") for name in imported_by("reference") if name.startswith("harness"))
    assert not any("reference" in name for name in imported_by("checks") | imported_by("run"))


def test_a_region_gets_the_symbols_that_arose_inside_an_earlier_one():
    def fn(x):
        with annotate({"compile_with_inductor": {"inductor_region": 0}}):
            joined = torch.cat([x[x > 0], x[x < 0]])
        with annotate({"compile_with_inductor": {"inductor_region": 1}}):
            return joined.sin()

    config = {"torch._dynamo.config.capture_dynamic_output_shape_ops": True}
    x = torch.rand(4, 4)  # at the next shape, more are picked than this one has
    assert harness.check(fn, x, compiler=REFERENCE, config=config).expect(forward=2).ok
