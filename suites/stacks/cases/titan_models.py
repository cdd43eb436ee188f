"""A training step of one of torchtitan's debug models, cut to two layers. The cases beside this file choose which."""

import contextlib

import torch
from torchtitan.config.parallelism import ParallelismConfig
from torchtitan.distributed import parallelism_context
from torchtitan.models.common import Linear

from harness.reference import scope

TOKENS = 32


def step_of(family, model_class, tensor_parallel=1, **model_inputs):
    parallelism = ParallelismConfig(tensor_parallel_degree=tensor_parallel, enable_sequence_parallel=False)
    build, _ = family.MODEL_FLAVORS["debugmodel"]
    config = build(attn_backend="flex", seq_len=TOKENS, parallelism=parallelism)
    del config.layers[2:]
    for _, linear, _, _ in config.traverse(Linear.Config):
        linear.inplace_wgrad_accum = False  # as the graph trainer does
    model = model_class(config)
    with torch.no_grad():
        model.init_states(buffer_device=torch.device("cpu"))
    scope(lambda name: {"module_fqn": name})(model, "layers.*.attention", "layers.*.feed_forward")
    active = contextlib.nullcontext
    if tensor_parallel > 1:
        parallelism_context.device_type = "cpu"
        context = parallelism_context.ParallelismContext(1, 1, 1, tensor_parallel, 1, 1, tensor_parallel, False)
        context.build_mesh()
        active = context.activate_spmd
        with active():
            model._parallelize(context)
    positions = torch.arange(TOKENS)
    with torch.compiler.set_stance("force_eager"):
        masks = model._get_attention_metadata(positions)

    def step(tokens, labels):
        with active():
            logits = model(tokens, positions, masks, **model_inputs)
            loss = torch.nn.functional.cross_entropy(logits.float(), labels)
            return loss, torch.autograd.grad(loss, list(model.parameters()))

    return step


def make_inputs():
    return torch.randint(0, 1024, (TOKENS,)), torch.randint(0, 1024, (TOKENS,))
