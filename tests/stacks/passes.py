"""Passes for the tests of pipelines and ranks. Those that go wrong on one rank do so on rank 1."""

import copy
import functools
import os
import signal
import time

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.regional_inductor import regional_inductor
from torch.fx.passes.regional_inductor_invoke_subgraph import regional_inductor_invoke_subgraph

import harness
from harness.run.entries.make_fx import trace

aten = torch.ops.aten


def identity(gm, example_inputs):
    return gm


def replace_op(gm, example_inputs, old=aten.sin.default, new=aten.sinh.default):
    for node in gm.graph.find_nodes(op="call_function", target=old):
        node.target = new
    gm.recompile()
    return gm


def wrong_backward(gm, example_inputs):
    return replace_op(gm, example_inputs, aten.cos.default, aten.cosh.default)


def wipe_marks(gm, example_inputs):
    for node in gm.graph.nodes:
        node.meta.pop("custom", None)
    return gm


def mark_everything(gm, example_inputs):
    for node in gm.graph.nodes:
        node.meta["custom"] = {**node.meta.get("custom", {}), "compile_with_inductor": 0}
    return gm


def gather_first(gm, example_inputs):
    (gather,) = [node for node in gm.graph.nodes if "all_gather" in str(node.target)]
    gather.args[0].append(gather)
    gm.recompile()
    return gm


def give_up(gm, example_inputs):
    raise NotImplementedError("no such luck")


def on_rank_1(the_pass, gm, example_inputs):
    return the_pass(gm, example_inputs) if torch.distributed.get_rank() == 1 else gm


def _then_torchs(the_pass):
    return lambda gm, example_inputs: regional_inductor(the_pass(gm, example_inputs), example_inputs)


def _on_rank_1(the_pass):
    return _then_torchs(functools.partial(on_rank_1, the_pass))


sound = harness.pipeline(identity, identity)
miscomputing = harness.pipeline(identity, functools.partial(replace_op))
loosely_miscomputing = harness.pipeline(identity, replace_op, exact=False)
wiping = harness.pipeline(identity, wipe_marks)
raising = harness.pipeline(identity, give_up)
marking_all = harness.pipeline(mark_everything)
ignoring_new_marks = harness.pipeline(mark_everything, compiler=identity)
wrong_sine = _then_torchs(replace_op)
wrong_cosine = _then_torchs(wrong_backward)
wrong_on_one_rank = _on_rank_1(replace_op)
raises_on_one_rank = _on_rank_1(give_up)
reorders_on_one_rank = _on_rank_1(gather_first)
dies_on_one_rank = _on_rank_1(lambda *_: os.kill(os.getpid(), signal.SIGSEGV))
hangs_on_one_rank = _on_rank_1(lambda *_: time.sleep(1000))


def sibling(gm, example_inputs):
    return regional_inductor_invoke_subgraph(gm, example_inputs)


def takes_the_forwards_options(gm, example_inputs):
    for node in gm.graph.nodes:
        node.meta["partitioner_tag"] = "is_forward"
    return sibling(gm, example_inputs)


def compiles_each_call(gm, example_inputs):
    for number, node in enumerate(
        gm.graph.find_nodes(op="call_function", target=torch.ops.higher_order.invoke_subgraph)
    ):
        gm.add_module(f"copy_{number}", copy.deepcopy(getattr(gm, node.args[0].target)))
        with gm.graph.inserting_before(node):
            node.update_arg(0, gm.graph.get_attr(f"copy_{number}"))
    return sibling(gm, example_inputs)


def bare_tracer(function):
    """It forgets to keep annotations."""
    return make_fx(function, tracing_mode="fake")


def sound_tracer(function):
    return lambda *arguments: trace(function, arguments, dynamic=False)
