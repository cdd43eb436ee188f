"""The ways in which users reach a pass. Each is a file here that defines ENTRY, and is named by that file."""

import importlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch

from harness.repro.running import Compiler


def dynamo_alone(fn: Callable[..., Any], compiler: Compiler, dynamic: bool | None) -> Callable[..., Any]:
    def backend(gm: torch.fx.GraphModule, example_inputs: Any) -> Callable[..., Any]:
        run = compiler(gm, example_inputs)
        return torch.compiler.disable(lambda *arguments: run(list(arguments)))

    return torch.compile(fn, backend=backend, dynamic=dynamic)


@dataclass(frozen=True)
class Entry:
    """The harness runs `compile`, `around_pass` and what they call, and a repro holds their source.

    So they may use nothing but torch and `harness.repro`.
    """

    # (fn, forward_compiler, backward_compiler, partitioner, dynamic) gives a function like fn. With `whole_step`,
    # (fn, compiler, modules, state, dynamic) gives a function from inputs and tangents to outputs and gradients.
    compile: Callable[..., Callable[..., Any]]
    whole_step: bool = False
    guards_sizes: bool = False  # it compiles again for other sizes or another grad mode
    replays_side_effects: bool = False  # on Python objects, such as a list that is appended to
    # (fn, compiler, dynamic): the same tracer without AOTAutograd, for control runs.
    tracer_alone: Callable[..., Callable[..., Any]] = dynamo_alone
    around_pass: Callable[[Compiler], Compiler] | None = None
    when_result_is_unchanged: str = ""  # why `around_pass` would hand back the pass's own result
    while_uncompiled: Callable[[], AbstractContextManager[Any]] | None = None  # what a repro's stand-in needs


def entry_named(name: str) -> Entry:
    return importlib.import_module(f"{__name__}.{name}").ENTRY
