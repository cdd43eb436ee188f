"""The calls that a case gets: the plain ones, and the other ways in which users call a compiled function."""

import contextlib
from dataclasses import dataclass
from typing import Any

import torch

from harness.core.names import Manner


@dataclass(frozen=True, eq=False)
class Trial:
    """One call."""

    seed: int = 0  # for the inputs and the tangents
    grow: bool = False  # lengthen the leading size
    manner: Manner = Manner.PLAIN
    random_state: list[torch.Tensor] | None = None  # set once the inputs are made
    nudges: dict[str, torch.Tensor] | None = None  # added to the leaves, by their gradients' names

    def grad_mode(self) -> contextlib.AbstractContextManager[Any]:
        if self.manner == Manner.NO_GRAD:
            return torch.no_grad()
        return torch.inference_mode() if self.manner == Manner.INFERENCE_MODE else contextlib.nullcontext()

    def __str__(self) -> str:
        return "at another shape" if self.grow else self.manner
