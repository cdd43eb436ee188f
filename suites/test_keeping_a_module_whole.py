"""Three ways to keep a module recognisable for a backend, and what each does today."""

import torch
from torch import nn
from torch._dynamo.backends.common import aot_autograd

from harness.reference import cut_by_annotation, scope


def calls_seen(fn, cut=False):
    """The calls in Dynamo's graph, and in the forward graph that AOTAutograd makes of it."""
    torch._dynamo.reset()
    seen = []

    def record(gm, example_inputs):
        gm = cut_by_annotation(gm, "whole") if cut else gm
        nodes = [node for node in gm.graph.nodes if node.op.startswith("call_")]
        names = ["module" if n.op == "call_module" else getattr(n.target, "__name__", n.target) for n in nodes]
        seen.append([name.split(".")[0] for name in names if name != "getitem"])
        return gm

    x = torch.randn(4)
    for backend in (record, aot_autograd(fw_compiler=record)):
        torch.testing.assert_close(torch.compile(fn, backend=backend)(x), fn(x))
    return seen


def block_class():
    class Block(nn.Module):
        def forward(self, x):
            return torch.sin(x) * 2

    return Block


def test_allow_in_graph_no_longer_keeps_a_module_whole():
    block = torch.compiler.allow_in_graph(block_class())()
    assert calls_seen(lambda x: block(x).exp()) == [["sin", "mul", "exp"]] * 2


def test_allow_in_graph_keeps_a_function_whole_only_until_autograd():
    @torch.compiler.allow_in_graph
    def block(x):
        return torch.sin(x) * 2

    assert calls_seen(lambda x: block(x).exp()) == [["block", "exp"], ["sin", "mul", "exp"]]


def test_a_custom_op_stays_whole_but_hides_its_ops():
    @torch.library.custom_op("keeping_whole::block", mutates_args=())
    def block(x: torch.Tensor) -> torch.Tensor:
        return torch.sin(x) * 2

    block.register_fake(torch.empty_like)
    assert calls_seen(lambda x: block(x).exp()) == [["block", "exp"]] * 2


def test_scope_leaves_the_ops_in_sight_and_can_be_cut_whole_at_either_level():
    block = scope({"whole": "block"})(block_class())()
    assert calls_seen(lambda x: block(x).exp()) == [["sin", "mul", "exp"]] * 2
    assert calls_seen(lambda x: block(x).exp(), cut=True) == [["module", "exp"]] * 2
