"""What the pass must do with graphs that no generated program gives it."""

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.regional_inductor import regional_inductor

import harness


def marked_graph(fn, mark):
    with FakeTensorMode():
        gm = make_fx(fn)(torch.ones(2))
    for node in gm.graph.nodes:
        if node.op == "call_function":
            node.meta["custom"] = {"compile_with_inductor": mark}
    return gm


def test_an_unknown_config_is_refused_by_its_name():
    with pytest.raises(ValueError, match="'no_such_config'"):
        regional_inductor(marked_graph(lambda x: x.sin(), {"inductor_configs": {"no_such_config": 1}}))


def test_three_hundred_ops_are_one_region():
    def chain(x):
        for _ in range(300):
            x = x.sin()
        return x

    report = harness.check(marked_graph(chain, 0), torch.ones(2), entry="make_fx", depth="partition")
    report.raise_for_findings().expect(forward=1)
