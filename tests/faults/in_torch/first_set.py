"""Faults in tracing, the partitioner, the runtime wrappers and Inductor. The rules were extended to see these."""

import copy
import random

import torch
from torch._functorch import partitioners
from torch._functorch._aot_autograd import runtime_wrappers
from torch._inductor import inductor_prims, lowering
from torch._inductor.codegen import cpp
from torch._inductor.virtualized import V
from torch.fx.passes.utils import fuser_utils
from torch.utils._pytree import tree_map_only

from tests.faults.in_torch.patching import (
    after_each_region,
    aten,
    decompositions,
    op_name,
    standalone,
    unmark_in_backward,
    unmark_while_tracing,
)
from tests.faults.planting import around, in_torch


@in_torch("marks")
def batch_norm_unmarked():
    """The ops that tracing turns batch norm into lose their marks."""
    unmark_while_tracing(lambda node: "batch_norm" in op_name(node))


@in_torch("marks")
def write_to_slice_unmarked():
    """The `copy` and `slice_scatter` that functionalization makes of a write to a slice lose their marks."""
    unmark_while_tracing(lambda node: op_name(node) in ("copy", "slice_scatter"))


@in_torch("marks")
def rematerialised_ops_unmarked():
    """Forward ops that the partitioner recomputes in the backward lose their marks there."""
    unmark_in_backward(lambda node: node.meta.get("partitioner_tag") == "is_forward")


@in_torch("marks")
def marks_lost_on_recompile():
    """Only the first compile of a frame has marks."""

    def recompiling(node):
        compile_id = torch._guards.CompileContext.current_compile_id()
        return compile_id is not None and bool(compile_id.frame_compile_id)

    unmark_while_tracing(recompiling)


@in_torch("layout")
def outputs_lose_strides():
    """A region's outputs come back contiguous, whatever strides they have in eager."""
    after_each_region(lambda outputs: tree_map_only(torch.Tensor, torch.Tensor.contiguous, outputs))


@in_torch("values")
def graph_sorted_breadth_first():
    """The pass sorts the whole graph breadth-first, so random draws outside any region change order."""

    @around(fuser_utils, "fuse_by_partitions")
    def _(stock, *args, **kwargs):
        gm = stock(*args, **kwargs)
        *nodes, output = gm.graph.nodes
        level = {}
        for node in nodes:
            below = max((level[source] for source in node.all_input_nodes), default=0)
            level[node] = 0 if node.op == "placeholder" else below + 1
        for node in sorted(nodes, key=level.get):
            output.prepend(node)
        gm.recompile()
        return gm


@in_torch("random", depth="inductor")
def seed_fixed_at_compile_time():
    """A region's random seeds become constants, so its dropout has the same mask on every call."""
    source = random.Random(0)

    def constant_seeds(count, device):
        first = source.getrandbits(30)
        seeds = lowering.iota(count, start=first, step=1, dtype=torch.int64, device=device, requires_grad=False)
        seeds.realize()
        return seeds

    lowering.lowerings[inductor_prims.seeds] = constant_seeds


@in_torch("values", depth="inductor")
def bfloat16_accumulator():
    """Inductor's C++ accumulates a bfloat16 sum in bfloat16, where it should use float32."""

    def narrow(kind):
        node = getattr(V.kernel, "current_node", None)
        return kind == "sum" and node is not None and node.node.get_dtype() == torch.bfloat16

    @around(cpp.CppKernel, "need_use_acc_helper")
    def _(stock, self, kind, *args, **kwargs):
        return not narrow(kind) and stock(self, kind, *args, **kwargs)

    @around(cpp, "reduction_combine")
    def _(stock, kind, *args, **kwargs):
        code = stock(kind, *args, **kwargs)
        return f"float(at::BFloat16({code}))" if narrow(kind) else code

    @around(cpp.CppVecKernel, "reduction_combine_vec")
    def _(stock, self, kind, *args, **kwargs):
        code = stock(self, kind, *args, **kwargs)
        return f"({code}).map([](float v) {{ return float(at::BFloat16(v)); }})" if narrow(kind) else code


@in_torch("promises", depth="inductor")
def artifact_runs_the_fx_graph():
    """A compiled artifact silently runs the FX graph that it was made from, and not the generated code."""

    @around(standalone, "standalone_compile")
    def _(stock, gm, *args, **kwargs):
        uncompiled = copy.deepcopy(gm)
        artifact = stock(gm, *args, **kwargs)
        artifact.uncompiled = uncompiled
        return artifact

    @around(standalone.AOTCompiledArtifact, "__call__")
    def _(stock, self, *args):
        return self.uncompiled(*args) if hasattr(self, "uncompiled") else stock(self, *args)


@in_torch("gradients")
def saved_tensors_always_donated():
    """The backward overwrites saved intermediates even under `retain_graph`, so a second backward is wrong."""

    @around(runtime_wrappers._AutogradBackwardCompiler, "get_or_compile")
    def _(stock, self, *, saved_tensors_use_once):
        donated = vars(self).setdefault("donated", list(self.fw_metadata.bw_donated_idxs or ()))
        backward = stock(self, saved_tensors_use_once=saved_tensors_use_once)

        def overwriting(args):
            scratch = [args[at] for at in donated]
            gradients = runtime_wrappers.call_func_at_runtime_with_args(backward, args, steal_args=True)
            in_use = {each.untyped_storage().data_ptr() for each in gradients if isinstance(each, torch.Tensor)}
            for tensor in scratch:
                if tensor.untyped_storage().data_ptr() not in in_use:
                    tensor.data.zero_()
            return gradients

        overwriting._boxed_call = True
        return backward if saved_tensors_use_once else overwriting


@in_torch("saved")
def checkpoint_saves_everything():
    """The partitioner ignores checkpointing, and saves the activations that it should recompute."""
    partitioners.must_recompute = lambda node: False


@in_torch("values", depth="inductor")
def softmax_without_max():
    """Inductor's softmax does not subtract the maximum, so large logits overflow."""

    def softmax(x, dim, half_to_float):
        powers = x.contiguous().to(torch.promote_types(x.dtype, torch.float32)).exp()
        return (powers / powers.sum(dim, keepdim=True)).to(torch.float32 if half_to_float else x.dtype)

    decompositions()[aten._softmax.default] = softmax


@in_torch("gradients", depth="inductor")
def embedding_padding_ignored():
    """Inductor's embedding backward ignores `padding_idx`, so the padding row gets a gradient."""

    @around(decompositions(), aten.embedding_dense_backward.default)
    def _(stock, gradient, indices, rows, padding_idx, scale_grad_by_freq):
        return stock(gradient, indices, rows, -1, scale_grad_by_freq)


@in_torch("values", depth="inductor")
def parallel_reduction_loses_a_thread():
    """A reduction that is split over threads leaves out the first thread's partial result."""

    @around(cpp.CppKernel, "_gen_parallel_reduction_buffers")
    def _(stock, self, *args, **kwargs):
        stock(self, *args, **kwargs)
        lines = self.parallel_reduction_suffix._lines
        lines[:] = [line.replace("int tid = 0;", "int tid = 1;") if isinstance(line, str) else line for line in lines]
