"""Passes for the self-tests: sound ones in disguise, and ones that take their process down."""

import copy
import ctypes
import hashlib
import os
import time
from unittest import mock

import torch
from torch.fx.passes.regional_inductor import regional_inductor

from tests.faults.planting import mark, marked, options


def passes_through(gm, example_inputs):
    return regional_inductor(gm, example_inputs)


def hides_the_graph(gm, example_inputs):
    result = regional_inductor(gm, example_inputs)
    return lambda *args: result(list(args)) if getattr(result, "_boxed_call", False) else result(*args)


def works_on_a_copy(gm, example_inputs):
    return regional_inductor(torch.fx.GraphModule(gm, copy.deepcopy(gm.graph)), example_inputs)


def wipes_all_meta_but_values(gm, example_inputs):
    for node in gm.graph.nodes:
        node.meta = {key: value for key, value in node.meta.items() if key in ("val", "custom")}
    return regional_inductor(gm, example_inputs)


_COMPILED = {}


def remembers_regions(gm, example_inputs):
    inductor = torch._inductor.standalone_compile

    def compile_once(region, examples, **options):
        key = region.code, str([(each.shape, each.dtype, each.stride()) for each in examples])
        return _COMPILED.get(key) or _COMPILED.setdefault(key, inductor(region, examples, **options))

    with mock.patch.object(torch._inductor, "standalone_compile", compile_once):
        return regional_inductor(gm, example_inputs)


def uses_the_first_configs(gm, example_inputs):
    nodes = marked(gm)
    for node in nodes:
        mark(node, options(nodes[0]))
    return regional_inductor(gm, example_inputs)


COSINE = {"op": torch.ops.aten.cosh.default}


def without_cosh():
    return mock.patch.dict(COSINE, op=torch.ops.aten.cos.default)


def takes_cosh_for_cos(gm, example_inputs):
    for node in gm.graph.find_nodes(op="call_function", target=torch.ops.aten.cos.default):
        node.target = COSINE["op"]
    return regional_inductor(gm, example_inputs)


def raises_with_its_graph(gm, example_inputs):
    nodes = [(node.format_node(), node.meta.get("custom")) for node in gm.graph.nodes]
    raise ValueError(hashlib.md5(repr(nodes).encode()).hexdigest())


def _when_compiling(disaster):
    def faulty(gm, example_inputs):
        with mock.patch.object(torch._inductor, "standalone_compile", lambda *args, **kwargs: disaster()):
            return regional_inductor(gm, example_inputs)

    return faulty


def _eat_memory():
    hoard = []
    for _ in range(300):  # bounded, should nothing stop it
        hoard.append(b"x" * 20_000_000)
        time.sleep(0.01)


segfaults = _when_compiling(lambda: ctypes.string_at(0))
exits = _when_compiling(lambda: os._exit(0))
hangs = _when_compiling(lambda: time.sleep(3600))
eats_memory = _when_compiling(_eat_memory)


def fails_on_the_fast_path(gm, example_inputs):
    if torch._inductor.codecache.CppPythonBindingsCodeCache.load_pybinding.__name__ != "load_pybinding":
        raise RuntimeError("kernels are being collected")
    return regional_inductor(gm, example_inputs)


def harmful_antidote():
    return mock.patch("torch.fx.passes.regional_inductor._needs_inductor_compile", return_value=False)


def scales_dropout_wrongly(gm, example_inputs):
    """By a thousandth, which no statistic of the draws shows."""

    def scale(graph):
        for node in graph.find_nodes(op="call_function", target=torch.ops.aten.mul.Tensor):
            if isinstance(node.args[1], float):
                node.update_arg(1, node.args[1] * 1.001)

    with torch._inductor.config.patch(post_grad_custom_post_pass=scale, force_disable_caches=True):
        return regional_inductor(gm, example_inputs)


def _illegal_address(*args, **kwargs):
    raise torch.AcceleratorError("CUDA error: an illegal memory access was encountered")


def leaves_the_device_unusable(gm, example_inputs):
    """As on a GPU, every later op of the process raises too."""

    def run(*inputs):
        torch.ones = torch.randn = _illegal_address
        torch.ones(1)

    return run
