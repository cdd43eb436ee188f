"""The programs and models that are spoilt, each as a case file's text."""

import itertools
from collections.abc import Iterator

from harness.core.settings import Flags
from harness.generate.programs import from_seed
from harness.program.features import features_of

MODELS = ("gpt2", "llama", "mixtral", "transformer", "mamba", "resnet")
# Those whose graphs are flat, and that draw the same numbers in float64.
_FEATURES = [
    *("reduction", "matmul", "views", "broadcast", "movement", "several", "keywords", "constants", "duplicates"),
    *("inplace", "integers", "booleans", "strided", "module", "nesting"),
]
_LARGE, _LARGE_EVERY = ["model", "hard_numbers"], 5  # programs, of which one may have these too
_MODEL = """
import torch

from suites.models import architectures

SETTINGS = {{"entry": "make_fx"}}
if hasattr(architectures, {name!r}):
    model = getattr(architectures, {name!r})().to(torch.{dtype})

    def fn(ids):
        return model(input_ids=ids, labels=ids).to_tuple()[:2]

    def make_inputs():
        return torch.randint(64, (2, 8))
else:
    model, example = architectures.blocks()[{name!r}]
    fn = model.to(torch.{dtype})
    for dropout in fn.modules():
        dropout.training &= not isinstance(dropout, torch.nn.Dropout | torch.nn.MultiheadAttention)

    def make_inputs():
        return torch.randn_like(example).to(torch.{dtype}).requires_grad_()
"""


def model_source(name: str, dtype: str) -> str:
    return _MODEL.format(name=name, dtype=dtype)


def program_sources(seed: int, dtype: str) -> Iterator[str]:
    always = [] if dtype == "float32" else [dtype]
    for number in itertools.count():
        features = _FEATURES if number % _LARGE_EVERY else _FEATURES + _LARGE
        program = from_seed(f"{seed}/{dtype}/{number}", Flags(entry="make_fx"), (), always, 20, features)
        if features_of(program) >= set(always):
            yield program.source
