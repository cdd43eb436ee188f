"""What the faults in torch are planted with."""

import functools
import hashlib
import importlib
import inspect
import operator

import torch
from torch._functorch import partitioners
from torch._inductor import codecache, decomposition

aten = torch.ops.aten
regional = importlib.import_module("torch.fx.passes.regional_inductor")
standalone = importlib.import_module("torch._inductor.standalone_compile")

KEY = "compile_with_inductor"
FAULTS = {}
_PATCHES = {}
_planted = []


def planted(name):
    """Patches torch for the rest of the process, and gives torch's own pass."""
    if not _planted:
        _separate_caches(name)
        _PATCHES[name]()
        _planted.append(name)
    elif _planted != [name]:
        raise RuntimeError(f"{_planted[0]} is planted already, and a process takes one fault.")
    return regional.regional_inductor


def fault(depth):
    def register(patch):
        name = patch.__name__
        FAULTS[name], _PATCHES[name] = depth, patch
        return patch

    return register


def around(owner, name):
    """Decorates `new(stock, ...)`, which then stands in for an attribute, or for an entry if `owner` is a dict."""

    def install(new):
        stock = owner[name] if isinstance(owner, dict) else getattr(owner, name)

        @functools.wraps(stock)
        def patched(*args, **kwargs):
            return new(stock, *args, **kwargs)

        if isinstance(owner, dict):
            owner[name] = patched
        else:
            setattr(owner, name, patched)

    return install


def _separate_caches(name):
    """Put the fault into the keys of Inductor's and AOTAutograd's graph caches. C++ is cached by its text."""
    tag = name, hashlib.sha256(inspect.getsource(_PATCHES[name]).encode()).hexdigest()

    @around(codecache.FxGraphHashDetails, "__init__")
    def _(stock, self, *args, **kwargs):
        stock(self, *args, **kwargs)
        self.planted_fault = tag


def decompositions():
    """Inductor's table, for editing. The merged copy that it keeps is dropped."""
    decomposition.fast_random_decomps.cache_clear()
    return decomposition.decompositions


def unmark(node):
    if KEY in node.meta.get("custom", {}):
        rest = {key: value for key, value in node.meta["custom"].items() if key != KEY}
        node.meta = {**node.meta, "custom": rest}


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
