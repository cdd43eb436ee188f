"""What the pass must do with graphs that no generated program gives it."""

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.regional_inductor import regional_inductor

import harness
from suites.support import needs_torch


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


def test_a_graph_with_no_mark_is_called_as_before():
    gm = make_fx(lambda x: x.sin())(torch.ones(2))
    assert regional_inductor(gm)(torch.zeros(2)).tolist() == [0, 0]


@pytest.mark.parametrize("cached", [False, True])
def test_the_result_is_wrapped_only_for_the_cache_of_aotautograd(cached):
    with torch._functorch.config.patch(force_autograd_cache=cached):
        result = regional_inductor(make_fx(lambda x: x.sin())(torch.ones(2)))
    assert isinstance(result, torch.fx.GraphModule) != cached


def test_inductor_gets_a_region_that_returns_a_tuple_and_is_not_rematerialised_again(monkeypatch):
    needs_torch("2.13", "both of these")
    seen = []

    def look(region, *args, **kwargs):
        is_a_tuple = isinstance(region.graph.output_node().args[0], tuple)
        seen.append((is_a_tuple, torch._functorch.config.remat_using_tags_for_fwd_loss_bwd_graph))
        raise InterruptedError

    monkeypatch.setattr(torch._inductor, "standalone_compile", look)
    with pytest.raises(InterruptedError):
        regional_inductor(marked_graph(lambda x: x.sin(), 0))
    assert seen == [(True, False)]


def test_three_hundred_ops_are_one_region():
    def chain(x):
        for _ in range(300):
            x = x.sin()
        return x

    report = harness.check(marked_graph(chain, 0), torch.ones(2), entry="make_fx", depth="partition")
    report.raise_for_findings().expect(forward=1)
