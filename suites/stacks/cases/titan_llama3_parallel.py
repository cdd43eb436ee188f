"""Llama 3, tensor-parallel on two ranks."""

import titan_models
from torchtitan.models import llama3

SETTINGS = {"ranks": 2}
fn = titan_models.step_of(llama3, llama3.Llama3Model, tensor_parallel=2)
make_inputs = titan_models.make_inputs
