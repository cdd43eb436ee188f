"""The kinds of pass that can be under test. Each is a file here that defines TARGET, and is named by `--marking`."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from harness.core.graphs import Request
from harness.repro.regions import ReplacingInductor


@dataclass(frozen=True)
class Target:
    request_of: Callable[[torch.fx.Node], Request | None]  # what a node asks of the pass
    # Returns the function through which such a pass reaches Inductor. Its results take plain arguments.
    inductor: Callable[[], Callable[..., Any]]
    replacing_inductor: ReplacingInductor  # a repro holds its source
    reads_marks: bool  # it makes its regions out of marked ops, and so decides where they end


def target_named(name: str) -> Target:
    return importlib.import_module(f"{__name__}.{name}").TARGET
