"""One call of a case, forward and backward, and all that can be seen of it afterwards."""

import contextlib
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from harness.core.errors import UsageError, describe
from harness.core.names import Manner
from harness.repro.numpy_draws import numpy_drawing_from_torch
from harness.repro.running import (
    backward,
    backward_from_one_output,
    backward_twice,
    can_have_a_gradient,
    grown,
    shortening,
)
from harness.repro.subclasses import joined, parts_of, wrapped_tangents_for
from harness.repro.training import keep_gradients_as_given
from harness.repro.trees import named_tensors, walk
from harness.run.case import Case, Inputs
from harness.run.compat.tensors import holds_values, is_faking, version_of
from harness.run.devices import accelerators_in_use, random_state, set_random_state
from harness.run.frames import user_line
from harness.run.trials import Trial


class Watcher:
    """Looks on while the case's own ops run. This one sees nothing."""

    def forward(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def backward(self, outputs: list[torch.Tensor]) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def in_a_graph(self) -> contextlib.AbstractContextManager[Any]:
        """In place of the two above, where it sees only what a compiled call's graphs run."""
        return contextlib.nullcontext()

    def read(self, tensor: torch.Tensor) -> torch.Tensor:
        """A copy of a result."""
        return tensor.detach().clone()


@dataclass
class Call:
    inputs: Inputs
    leaves: dict[str, torch.Tensor]  # the inputs and parameters that get gradients
    trial: Trial
    watcher: Watcher
    takes_a_backward: bool

    def tangents(self, outputs: dict[str, Any]) -> dict[str, torch.Tensor]:
        """For every output that could have a gradient, so that none depends on which others do."""
        floats = {name: each for name, each in outputs.items() if can_have_a_gradient(each)}
        return dict(zip(floats, wrapped_tangents_for(list(floats.values()), self.trial.seed)))


Leaves = dict[str, Any]
# Runs the case one way. Returns the outputs' leaves and the gradients.
Step = Callable[[Call], tuple[Leaves, Leaves]]


@dataclass
class Result:
    outputs: Leaves
    gradients: Leaves
    written: Leaves  # inputs and buffers afterwards
    stored: Leaves  # tensors that the call left in a list, a dict or an attribute
    differentiable: list[str]
    strides: dict[str, tuple[int, ...]]
    aliases: list[list[str]]
    random_state: list[torch.Tensor]
    reachable: list[str]  # the inputs and state afterwards, in the order in which a repro lists them
    wrappers: dict[str, torch.Tensor]  # the outputs that are subclasses; `outputs` has the plain tensors inside
    # The tensors themselves, which later calls must leave alone.
    held: dict[str, torch.Tensor] = field(default_factory=dict)

    def values(self) -> Leaves:
        return {**self.outputs, **self.gradients, **self.written, **self.stored}

    def value(self, name: str) -> Any:
        return next(part[name] for part in (self.outputs, self.gradients, self.written, self.stored) if name in part)


_BACKWARDS = {Manner.ONE_OUTPUT: backward_from_one_output, Manner.BACKWARD_TWICE: backward_twice}


def differentiable(outputs: Leaves) -> dict[str, torch.Tensor]:
    return {name: each for name, each in outputs.items() if getattr(each, "requires_grad", False)}


def with_autograd(forward: Callable[[Inputs], Leaves]) -> Step:
    def step(call: Call) -> tuple[Leaves, Leaves]:
        with call.trial.grad_mode(), call.watcher.forward():
            outputs = forward(call.inputs)
        roots = differentiable(outputs) if call.takes_a_backward else {}
        if roots and call.trial.manner not in (Manner.NO_GRAD, Manner.INFERENCE_MODE):
            tangents = call.tangents(outputs)
            with call.watcher.backward(list(roots.values())):
                _BACKWARDS.get(call.trial.manner, backward)([(roots[name], tangents[name]) for name in roots])
        return outputs, {name: leaf.grad for name, leaf in call.leaves.items()}

    return step


def calling(fn: Callable[..., Any]) -> Step:
    return with_autograd(lambda inputs: dict(walk(fn(*inputs[0], **inputs[1]), "output")))


def draw_inputs(case: Case, trial: Trial) -> Inputs:
    _seed(trial.seed)
    try:
        inputs = case.make_inputs()
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"make_inputs() raised {describe(error)}{user_line(error)}") from None
    if case.shortened:
        inputs = shortening(lambda: inputs, *case.shortened)()
    return grown(inputs) if trial.grow else inputs


def input_tensors(inputs: Inputs) -> dict[str, torch.Tensor]:
    return {**named_tensors(inputs[0], "input"), **named_tensors(inputs[1], "input")}


def call(case: Case, step: Step, trial: Trial, watcher: Watcher | None = None) -> Result:
    watcher = watcher or Watcher()
    with case.state.borrowed():
        inputs = draw_inputs(case, trial)
        given, state = input_tensors(inputs), case.state.tensors()
        versions = {name: version_of(tensor) for name, tensor in state.items()}
        leaves = _leaves(given, state)
        if not case.entry.whole_step:
            keep_gradients_as_given(list(given.values()))
        for name, nudge in (trial.nudges or {}).items():
            leaves[name].detach().add_(nudge)
        if trial.random_state:
            set_random_state(trial.random_state, case.settings.device)
        with numpy_drawing_from_torch() if case.traces_numpys_draws else contextlib.nullcontext():
            outputs, gradients = step(Call(inputs, leaves, trial, watcher, case.takes_a_backward))

        written, inputs_now = dict(given), input_tensors(inputs)
        for name, tensor in case.state.tensors().items():
            if name in state and (not tensor.requires_grad or version_of(tensor) != versions[name]):
                written[name] = tensor
        stored = {name: each for name, each in inputs_now.items() if given.get(name) is not each}
        stored.update(case.state.snapshot.new_tensors())
        stored = {name: each for name, each in stored.items() if not is_faking([type(each)])}  # left by tracing

        def copies(values: Leaves, suffix: str = "") -> Leaves:
            return {name + suffix: _copy_of(value, watcher) for name, value in values.items()}

        results = {name: each for name, each in outputs.items() if isinstance(each, torch.Tensor)}
        of_state = {_storage(tensor) for tensor in state.values()}
        held = {name: each for name, each in {**results, **gradients}.items() if each is not None}
        return Result(
            outputs=copies(outputs),
            gradients=copies(gradients),
            written=copies(written, " afterwards"),
            stored=copies(stored, " as stored"),
            differentiable=list(differentiable(outputs)) if case.takes_a_backward else [],
            strides={name: _strides(tensor) for name, tensor in results.items()},
            aliases=_aliases({**results, **given, **state}),
            random_state=random_state(case.settings.device),
            reachable=[*inputs_now, *state],
            wrappers={name: each.detach() for name, each in results.items() if parts_of(each)[0] is not each},
            held={name: each.detach() for name, each in held.items() if _storage(each) not in of_state},
        )


def _copy_of(value: Any, watcher: Watcher) -> Any:
    return joined([watcher.read(part) for part in parts_of(value)]) if torch.is_tensor(value) else value


def _leaves(given: dict[str, torch.Tensor], state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Each tensor that can get a gradient, once, and with none yet."""
    names: dict[torch.Tensor, str] = {}
    for name, tensor in {**given, **state}.items():
        if tensor.requires_grad and (tensor.is_leaf or name in given):
            names.setdefault(tensor, f"gradient of {name}")
            tensor.grad = None
            tensor.retain_grad()  # for an input that make_inputs computed from another tensor
    return {name: tensor for tensor, name in names.items()}


def _seed(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if accelerators_in_use():
        torch.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)  # manual_seed would also seed a GPU, when it is first used


def _storage(tensor: torch.Tensor) -> int:
    tensor = parts_of(tensor)[0]
    return tensor.untyped_storage().data_ptr() if holds_values(tensor) else 0


def _strides(tensor: torch.Tensor) -> tuple[int, ...]:
    """With -1 where a stride means nothing."""
    if not _storage(tensor):
        return ()
    tensor = parts_of(tensor)[0]
    return tuple(stride if size > 1 else -1 for size, stride in zip(tensor.shape, tensor.stride()))


def _aliases(tensors: dict[str, torch.Tensor]) -> list[list[str]]:
    sharing: dict[int, list[str]] = {}
    for name, tensor in tensors.items():
        sharing.setdefault(_storage(tensor), []).append(name)
    return [names for storage, names in sharing.items() if storage and len(names) > 1]
