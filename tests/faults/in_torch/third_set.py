"""Faults in one of Inductor's rewrite rules, lowerings or decompositions, on ops that every model has."""

import torch
from torch._inductor import lowering, pattern_matcher
from torch._inductor.fx_passes import post_grad

from tests.faults.in_torch.patching import aten, decompositions
from tests.faults.planting import around, in_torch


def _in_the_lowering_of(op, change):
    around(lowering.lowerings, op)(lambda stock, *args, **kwargs: change(stock(*args, **kwargs)))


def _a_tenth_more(value):
    return lowering.lowerings[aten.mul.Tensor](value, 1.1)


def _spoil_tanh():
    _in_the_lowering_of(aten.tanh.default, _a_tenth_more)


def _spoil_softplus():
    around(decompositions(), aten.softplus.default)(lambda stock, *args, **kwargs: stock(*args, **kwargs) + 0.25)


def _spoil_addmm():
    @around(pattern_matcher.GraphPatternEntry, "apply")
    def _(stock, entry, match, *args):
        if entry.handler is post_grad.addmm:
            with match.graph.inserting_before(match.output_node()):
                bias = match.kwargs["inp"]
                match.kwargs["inp"] = match.graph.call_function(aten.neg.default, (bias,))
                match.kwargs["inp"].meta.update(bias.meta)
        return stock(entry, match, *args)


@in_torch("values", depth="inductor")
def tanh_is_too_large():
    """The lowering of `tanh` gives a tenth too much."""
    _spoil_tanh()


@in_torch("values", depth="inductor")
def addmm_subtracts_its_bias():
    """The rule that makes one op of a product and a sum gets the sum's sign wrong."""
    _spoil_addmm()


@in_torch("values", depth="inductor")
def rsqrt_is_too_large():
    """The lowering of `rsqrt`, which every norm uses, gives a tenth too much."""
    _in_the_lowering_of(aten.rsqrt.default, _a_tenth_more)


@in_torch("gradients", depth="inductor")
def silu_backward_is_sigmoid():
    """The backward of `silu` forgets the term that comes of the product."""
    decompositions()[aten.silu_backward.default] = lambda gradient, x: gradient * torch.sigmoid(x)


@in_torch("values", depth="inductor")
def three_faults_at_once():
    """One in a lowering, one in a decomposition and one in a rule."""
    _spoil_tanh()
    _spoil_softplus()
    _spoil_addmm()
