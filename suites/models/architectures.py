"""Small real architectures with random weights, marked as a training team would mark them."""

import functools

import torch
import transformers
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

from harness.reference import scope

MARK = {"compile_with_inductor": 0}
_LLAMA = {"vocab_size": 64, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
_LLAMA |= {"num_attention_heads": 2, "num_key_value_heads": 1, "use_cache": False}


def tokens():
    ids = torch.randint(64, (2, 8), generator=torch.Generator().manual_seed(0))
    return {"input_ids": ids, "labels": ids.clone()}


def _gpt2(layers=2):
    no_dropout = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
    sizes = {"vocab_size": 64, "n_positions": 16, "n_embd": 16, "n_layer": layers, "n_head": 2}
    config = transformers.GPT2Config(**sizes, **no_dropout, use_cache=False, bos_token_id=0, eos_token_id=0)
    model = transformers.GPT2LMHeadModel(config)
    model.loss_type = "ForCausalLM"
    return model


def gpt2(layers=2):
    """Tied embeddings, and each MLP compiled."""
    return scope(MARK)(_gpt2(layers), "transformer.h.*.mlp")


class _Checkpointed(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, *args, **kwargs):
        return checkpoint(self.layer, *args, use_reentrant=False, context_fn=_save_matmuls, **kwargs)


_save_matmuls = functools.partial(create_selective_checkpoint_contexts, [torch.ops.aten.mm.default])


def llama():
    """Selective checkpointing in each layer, and each MLP compiled."""
    model = scope(MARK)(transformers.LlamaForCausalLM(transformers.LlamaConfig(**_LLAMA)), "model.layers.*.mlp")
    model.model.layers = torch.nn.ModuleList(map(_Checkpointed, model.model.layers))
    return model


def mixtral():
    """A mixture of experts. Each part carries its name, and the routers are compiled."""
    config = transformers.MixtralConfig(**_LLAMA, num_local_experts=4, experts_implementation="batched_mm")
    model = transformers.MixtralForCausalLM(config)
    scope(lambda name: {"module_fqn": name})(model, "model.layers.*.mlp.*")
    return scope(MARK)(model, "model.layers.*.mlp.gate")


def pipeline():
    """Each layer is a stage, and is compiled apart."""

    def stage(name):
        number = int(name.split(".")[2])
        return {"pp_stage": number, "compile_with_inductor": {"inductor_region": number}}

    return scope(stage)(_gpt2(), "transformer.h.*")


def blocks():
    """One block of each family, with an input. Some of each is marked, so marks change along the way."""
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    mamba = transformers.MambaModel(transformers.MambaConfig(hidden_size=16, state_size=4, num_hidden_layers=1))
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}
    resnet = transformers.ResNetModel(transformers.ResNetConfig(**sizes, layer_type="basic"))
    return {
        "transformer": (scope(MARK)(layer, "linear1", "norm2"), torch.randn(2, 5, 8)),
        "mamba": (scope(MARK)(mamba.layers[0], "mixer.*_proj"), torch.randn(2, 5, 16)),
        "resnet": (scope(MARK)(resnet, "encoder.stages.*.layers.*.layer.0"), torch.randn(2, 3, 32, 32)),
    }


def bart():
    """With dropout. The layers of its encoder and of its decoder are compiled."""
    sizes = {"vocab_size": 64, "d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "max_position_embeddings": 16}
    sizes |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    model = transformers.BartForConditionalGeneration(transformers.BartConfig(**sizes, use_cache=False))
    return scope(MARK)(model, "model.encoder.layers.*", "model.decoder.layers.*")
