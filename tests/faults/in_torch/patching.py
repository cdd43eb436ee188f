"""What several faults in torch share."""

import functools
import importlib
import operator

import torch
from torch._functorch import partitioners
from torch._inductor import decomposition

from tests.faults.planting import KEY, around, unmark

aten = torch.ops.aten
regional = importlib.import_module("torch.fx.passes.regional_inductor")
standalone = importlib.import_module("torch._inductor.standalone_compile")


def decompositions():
    """Inductor's table, for editing. The merged copy that it keeps is dropped."""
    decomposition.fast_random_decomps.cache_clear()
    return decomposition.decompositions


def op_name(node):
    """The name of the ATen or higher-order op that a node calls, or whose result it picks from."""
    if node.target is operator.getitem and isinstance(node.args[0], torch.fx.Node):
        return op_name(node.args[0])
    return node.target.__name__.split(".")[0] if isinstance(node.target, torch._ops.OperatorBase) else ""


def unmark_while_tracing(chosen):
    @around(torch.fx.proxy.TracerBase, "create_node")
    def _(stock, *args, **kwargs):
        node = stock(*args, **kwargs)
        if KEY in node.meta.get("custom", {}) and chosen(node):
            unmark(node)
        return node


def unmark_in_backward(chosen):
    """The chosen nodes of each backward graph lose their marks, and so do the bodies that they call."""

    @around(partitioners, "_extract_fwd_bwd_modules")
    def _(stock, *args, **kwargs):
        forward, backward = stock(*args, **kwargs)
        for node in filter(chosen, backward.graph.nodes):
            unmark(node)
            for source in node.all_input_nodes:
                body = getattr(backward, source.target, None) if source.op == "get_attr" else None
                if isinstance(body, torch.fx.GraphModule):
                    for each in (source, *body.graph.nodes):
                        unmark(each)
        return forward, backward


def after_each_region(change):
    """`change` gets a region's outputs at run time, and gives those that the graph goes on with."""

    @around(regional, "_dummy_wrapper")
    def _(stock, artifact):
        call = stock(artifact)

        @functools.wraps(artifact)
        def inner(*args):
            return change(call(*args))

        return inner
