"""Llama 3."""

import titan_models
from torchtitan.models import llama3

fn = titan_models.step_of(llama3, llama3.Llama3Model)
make_inputs = titan_models.make_inputs
