"""DeepSeek V3, with one dense layer and one of experts."""

import titan_models
import torch
from torchtitan.models import deepseek_v3
from torchtitan.models.deepseek_v3.model import DeepSeekV3Model

fn = titan_models.step_of(deepseek_v3, DeepSeekV3Model, aux_loss_denominators=torch.tensor([titan_models.TOKENS]))
make_inputs = titan_models.make_inputs
