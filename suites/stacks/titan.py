"""Torchtitan's own tracer and passes, as `--entry suites.stacks.titan:tracer --pass suites.stacks.titan:passes`."""

import functools
import sys
from unittest import mock

import torch
import torch._functorch._activation_offloading.offload_ops  # the remat pass names these
from torch.utils.checkpoint import CheckpointPolicy
from torchtitan.experiments.graph_trainer import decompositions, inductor_passes, remove_noop_passes
from torchtitan.experiments.graph_trainer.make_fx_tracer import minimal_fx_tracer
from torchtitan.experiments.graph_trainer.selective_activation_remat import selective_activation_remat_pass

import harness

aten = torch.ops.aten
tracer = minimal_fx_tracer


def regional_inductor_pass(gm, example_inputs):
    """It sets this config for the whole process, on purpose, which the rule `promises` would report."""
    with torch._inductor.config.patch({"eager_numerics.division_rounding": True}):
        return inductor_passes.regional_inductor_pass(gm, example_inputs)


def _writes(node):
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


def _storage_of(node):
    value = node.meta.get("val")
    return value.untyped_storage() if torch.is_tensor(value) else None


def recompute_activations(gm, example_inputs):
    """In place of its memory policy, which needs a trainer's config."""
    cheap = (aten.silu.default, aten.sin.default, aten.cos.default, aten.tanh.default)
    written = {_storage_of(node) for node in gm.graph.nodes if _writes(node)}
    for node in gm.graph.nodes:
        # An op is not computed again from, or in place of, memory that something writes to.
        safe = node.target in cheap and written.isdisjoint(map(_storage_of, (node, *node.all_input_nodes)))
        if safe and not node.meta.get("autograd_backward"):
            node.meta["recompute"] = CheckpointPolicy.MUST_RECOMPUTE
    return gm


EXACT = [
    remove_noop_passes.eliminate_dead_code_pass,
    remove_noop_passes.canonicalize_graph_pass,
    recompute_activations,
    selective_activation_remat_pass,
    functools.partial(inductor_passes.annotate_flex_attention_for_regional_inductor_pass, flex_compile_config=None),
]
TABLE = torch._decomp.get_decompositions([aten.silu, aten.silu_backward, aten._softmax, aten.tanh_backward])
passes = harness.pipeline(*EXACT, compiler=regional_inductor_pass)
decomposing = harness.pipeline(
    functools.partial(decompositions.apply_decompositions_pass, decomposition_table=TABLE),
    compiler=regional_inductor_pass,
    exact=False,
)


def remat_without_annotations(gm, example_inputs):
    """A planted fault, inside torchtitan's own pass."""
    module = sys.modules[selective_activation_remat_pass.__module__]
    with mock.patch.object(module, "_privatize_custom_meta", lambda node: node.meta.pop("custom", None)):
        return selective_activation_remat_pass(gm, example_inputs)


_WITH_THE_FAULT = [remat_without_annotations if each is selective_activation_remat_pass else each for each in EXACT]
faulty = harness.pipeline(*_WITH_THE_FAULT, compiler=regional_inductor_pass)
