"""Faults in parts of torch that the first set does not touch. They were written before the harness was run on them."""

import torch
from torch._functorch import partitioners
from torch._functorch._aot_autograd import functional_utils, runtime_wrappers
from torch._inductor import compile_fx, config, inductor_prims, lowering
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.fx.experimental.proxy_tensor import PythonKeyTracer

from tests.faults.in_torch.patching import (
    aten,
    decompositions,
    op_name,
    regional,
    unmark_in_backward,
    unmark_while_tracing,
)
from tests.faults.planting import KEY, around, in_torch


def editing_nodes(tracer):
    """Decorates `edit(node)`, which gets each call that this kind of tracer records."""

    def install(edit):
        @around(torch.fx.proxy.TracerBase, "create_node")
        def _(stock, self, *args, **kwargs):
            node = stock(self, *args, **kwargs)
            if isinstance(self, tracer) and node.op.startswith("call"):
                edit(node)
            return node

    return install


def dynamo_tracer():
    return torch._dynamo.output_graph.SubgraphTracer


def is_recompiling():
    compile_id = torch._guards.CompileContext.current_compile_id()
    return compile_id is not None and bool(compile_id.frame_compile_id)


@in_torch("marks")
def loss_unmarked():
    """The ops that cross entropy is made of lose their marks."""
    unmark_while_tracing(lambda node: op_name(node).startswith("nll_loss"))


@in_torch("marks")
def interpolation_indices_unmarked():
    """The index arithmetic that tracing turns interpolation into loses its marks."""
    unmark_while_tracing(lambda node: op_name(node) in ("arange", "clamp"))


@in_torch("marks")
def replayed_view_takes_its_readers_marks():
    """A view that functionalization makes again after a write gets the marks of the op that reads it."""
    FunctionalTensorMode._sync_view_replay_annotations = lambda *args: None


@in_torch("marks")
def cond_backward_unmarked():
    """The backward of a marked `cond`, and its branches, lose their marks."""
    unmark_in_backward(lambda node: op_name(node) == "cond")


@in_torch("marks")
def marks_leak_into_the_next_graph():
    """After a graph break, the next graph's nodes get the last marks of the graph before."""
    last = {}

    @editing_nodes(dynamo_tracer())
    def _(node):
        if KEY in node.meta.get("custom", {}):
            last.update(frame=torch._guards.CompileContext.current_compile_id().frame_id)
        elif last and last["frame"] + 1 == torch._guards.CompileContext.current_compile_id().frame_id:
            node.meta["custom"] = {KEY: 0}


@in_torch("marks")
def no_grad_graph_unmarked():
    """A frame that is compiled with gradients off has no marks."""
    grad_was_on = [True]

    @around(torch._dynamo.convert_frame, "_compile")
    def _(stock, *args, **kwargs):
        grad_was_on[0] = torch.is_grad_enabled()
        return stock(*args, **kwargs)

    unmark_while_tracing(lambda node: not grad_was_on[0])


@in_torch("repeat")
def inference_mode_drops_the_bias():
    """Under `inference_mode`, a linear layer is traced without its bias."""
    in_inference = [False]

    @editing_nodes(dynamo_tracer())
    def _(node):
        if node.target is torch.nn.functional.linear and in_inference[0]:
            node.args = node.args[:2]

    @around(torch._dynamo.convert_frame, "_compile")
    def _(stock, *args, **kwargs):
        in_inference[0] = torch.is_inference_mode_enabled()
        return stock(*args, **kwargs)


@in_torch("repeat")
def recompile_keeps_the_old_count():
    """At another shape, the backward of a mean still divides by the first shape's number of elements."""
    counts = []

    @editing_nodes(PythonKeyTracer)
    def _(node):
        if node.target is aten.div.Scalar:
            counts[:] = counts if is_recompiling() else [node.args[1]]
            node.update_arg(1, counts[0])


@in_torch("runs")
def input_write_is_lost():
    """The runtime wrapper gets an input's old values to write back."""

    @around(partitioners, "_extract_fwd_bwd_modules")
    def _(stock, *args, **kwargs):
        forward, backward = stock(*args, **kwargs)
        written = torch._guards.TracingContext.get().fw_metadata.mutated_inp_runtime_indices
        inputs, output = forward.graph.find_nodes(op="placeholder"), forward.graph.output_node()
        results = list(output.args[0])
        results[: len(written)] = [inputs[at] for at in written]
        output.args = (tuple(results),)
        forward.recompile()
        return forward, backward


@in_torch("effects")
def output_view_is_copied():
    """An output that is a view of an input comes back as a copy."""
    for owner in (functional_utils, runtime_wrappers):

        @around(owner, "gen_alias_from_base")
        def _(stock, *args, **kwargs):
            return stock(*args, **kwargs).clone()


@in_torch("repeat")
def unused_output_gets_ones():
    """An output that the backward does not start from is given a tangent of ones, not zeros."""

    @around(runtime_wrappers._AutogradBackwardCompiler, "get_or_compile")
    def _(stock, self, **kwargs):
        backward = stock(self, **kwargs)

        def filling(args):
            args[-1] = args[-1] if args[-1].any() else torch.ones_like(args[-1])
            return runtime_wrappers.call_func_at_runtime_with_args(backward, args, steal_args=True)

        filling._boxed_call = True
        return filling


@in_torch("saved")
def checkpoint_saves_matmuls():
    """The partitioner saves a matmul's result though it is inside a checkpoint."""

    @around(partitioners, "cleanup_recompute_tags")
    def _(stock, joint, *args, **kwargs):
        for node in joint.graph.find_nodes(op="call_function", target=aten.mm.default):
            if "recompute" in node.meta:
                node.meta["recompute"] = torch.utils.checkpoint.CheckpointPolicy.MUST_SAVE
        return stock(joint, *args, **kwargs)


@in_torch("saved")
def memory_budget_is_ignored():
    """The min-cut partitioner always works with the whole budget."""

    @around(partitioners, "choose_saved_values_set")
    def _(stock, joint_graph, node_info, memory_budget=1):
        return stock(joint_graph, node_info, memory_budget=1)


@in_torch("promises", depth="inductor")
def configs_are_dropped_before_lowering():
    """Inductor goes back to its default for a config just before it lowers a graph."""

    @around(compile_fx, "fx_codegen_and_compile")
    def _(stock, *args, **kwargs):
        with config.patch(max_fusion_size=64):
            return stock(*args, **kwargs)


@in_torch("promises")
def pass_leaves_remat_off():
    """The pass switches a functorch config off for its regions, and never on again."""

    @around(regional, "_compile_submod")
    def _(stock, *args):
        torch._functorch.config.remat_using_tags_for_fwd_loss_bwd_graph = False
        return stock(*args)


@in_torch("random", depth="inductor")
def dropout_drops_too_few():
    """Inductor's dropout drops with half the chance, but scales as if it had the whole."""

    def dropout(x, p, train):
        mask = torch.rand_like(x) > p / 2
        return mask * x / (1 - p), mask

    decompositions()[aten.native_dropout.default] = dropout
    torch._inductor.decomposition.extra_random_decomps[aten.native_dropout.default] = dropout


@in_torch("gradients", depth="inductor")
def dropout_backward_draws_again():
    """The backward of Inductor's dropout draws a mask of its own."""

    def backward(gradient, mask, scale):
        return gradient * (torch.rand_like(gradient) < 1 / scale) * scale

    decompositions()[aten.native_dropout_backward.default] = backward


@in_torch("random", depth="inductor")
def draws_in_a_region_share_a_seed():
    """Every random op of a region looks up the first seed."""

    @around(lowering.lowerings, inductor_prims.lookup_seed)
    def _(stock, seeds, index):
        return stock(seeds, 0)


@in_torch("values", depth="inductor")
def bfloat16_product_is_truncated():
    """A bfloat16 product is cut off, not rounded, so every element is a little too small."""

    def product(first, second):
        if first.dtype != torch.bfloat16 or not torch.is_tensor(second):
            return NotImplemented
        bits = (first.float() * second.float()).view(torch.int32) & -65536
        return bits.view(torch.float32).bfloat16()

    decompositions()[aten.mul.Tensor] = product


@in_torch("values", depth="inductor")
def neg_subtracts_from_zero():
    """Inductor computes -x as 0 - x, which gives zero the wrong sign."""
    decompositions()[aten.neg.default] = lambda x: torch.ops.aten.rsub.Scalar(x, 0.0)
