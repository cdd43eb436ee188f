"""Expectations about modules, and cutting out each call of one."""

import pytest
import torch
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch.fx.traceback import annotate
from torch.utils.checkpoint import checkpoint

import harness
from harness.reference import cut_by_annotation, scope

MARK = {"compile_with_inductor": 0}


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        return torch.tanh(x) + self.linear(x) + x


def test_sums_of_gradients_do_not_count_against_a_module():
    model = scope(MARK)(nn.Sequential(Residual(), Residual()), "*")
    report = harness.check(model, torch.randn(2, 4, requires_grad=True), depth="partition")
    report.expect(fully_compiled=["0", "**.linear", "add", "tanh*"])


def test_a_module_that_dynamo_leaves_in_eager_is_not_compiled():
    class Skipped(nn.Module):
        @torch.compiler.disable
        def forward(self, x):
            return torch.cos(x)

    model = nn.Sequential()
    model.layers = nn.Sequential(scope(MARK)(Residual()), Skipped())
    report = harness.check(model, torch.randn(2, 4), depth="partition").expect(not_compiled="layers.1")
    with pytest.raises(AssertionError, match=r"expected 'layers\.1' in a region"):
        report.expect(compiled="layers.*")
    with pytest.raises(AssertionError, match=r"all of 'layers' in regions, seen `cos`"):
        report.expect(fully_compiled="layers")


def test_the_body_of_a_marked_cond_is_compiled():
    def fn(x):
        with annotate(MARK):
            return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))

    harness.check(fn, torch.randn(4), depth="partition").expect(fully_compiled=["sin", "cos"])


class Mix(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(4))

    def forward(self, first, second, unused=None, scale=1):
        early = torch.sin(second) * self.weight
        return early * scale - first, early


def swapped_in(first, second, *rest):
    """Knows only the order of the arguments and results, and that the weight comes after them."""
    weight = rest[-1]
    scale = next((each for each in rest if isinstance(each, int)), 1)
    return Mix.forward(type("Own", (), {"weight": weight}), first, second, scale=scale)


BODIES = {
    "keywords": lambda mix, x, y: mix(second=y.exp(), first=x.cos()),
    "one_tensor_twice": lambda mix, x, y: mix(x, x),
    "an_unread_argument_and_a_number": lambda mix, x, y: mix(x, y, x * y, 3),
    "only_the_second_result": lambda mix, x, y: mix(y, x)[1] + mix(x, y)[0],
    "in_a_loop": lambda mix, x, y: mix(*mix(*mix(x, y))),
    "in_a_checkpoint": lambda mix, x, y: checkpoint(lambda a: mix(y, a), x, use_reentrant=False),
}


@pytest.mark.parametrize(
    ("body", "graph"), [*((name, "dynamo") for name in BODIES), ("keywords", "aot"), ("in_a_loop", "aot")]
)
def test_each_call_can_be_swapped_for_a_kernel(body, graph):
    mix, inputs, calls = scope({"module": "mix"})(Mix()), (torch.randn(4), torch.randn(4)), []

    class Kernel(nn.Module):
        def forward(self, *args):
            calls.append(len(args))
            return swapped_in(*args)

    def swapping(gm, example_inputs):
        for module in list(cut_by_annotation(gm, "module", per_call=True).modules()):
            for node in module.graph.find_nodes(op="call_module") if hasattr(module, "graph") else ():
                module.add_module(node.target, Kernel())
        return gm

    def fn(x, y):
        return BODIES[body](mix, x, y)

    torch.compiler.reset()
    backend = swapping if graph == "dynamo" else aot_autograd(fw_compiler=swapping)
    with torch.no_grad():
        torch.testing.assert_close(torch.compile(fn, backend=backend, fullgraph=True)(*inputs), fn(*inputs))
    assert len(calls) == {"only_the_second_result": 2, "in_a_loop": 3}.get(body, 1)


def test_a_decorated_model_has_its_own_names_and_not_its_wrappers():
    mark = torch.fx.traceback.annotate({"compile_with_inductor": 0})
    decorated = torch.no_grad()(mark(torch.nn.Sequential(torch.nn.Linear(2, 2))))
    assert harness.check(decorated, torch.ones(2), depth="partition").regions[0].modules == ["0"]
