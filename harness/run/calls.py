"""One call of a case, forward and backward, and all that can be seen of it afterwards."""

import contextlib
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from harness.errors import UsageError, describe
from harness.run import torch_api, trees
from harness.run.case import Case, Inputs, user_line


class Watcher:
    """Looks on while the case's own ops run. This one sees nothing."""

    def forward(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def backward(self, outputs: list[torch.Tensor]) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def read(self, tensor: torch.Tensor) -> torch.Tensor:
        """A copy of a result."""
        return tensor.detach().clone()


@dataclass(frozen=True)
class Draw:
    """Which inputs a call gets."""

    seed: int = 0
    grow: bool = False  # lengthen the leading size, for a dynamic case whose inputs never vary


@dataclass
class Call:
    inputs: Inputs
    leaves: dict[str, torch.Tensor]  # the inputs and parameters that get gradients
    seed: int
    watcher: Watcher

    def cotangents(self, outputs: dict[str, Any]) -> dict[str, torch.Tensor]:
        """For every output that could have a gradient, so that none depends on which others do."""
        generator = torch.Generator().manual_seed(self.seed + 1000)
        return {
            name: torch.randn(each.shape, generator=generator, device="cpu").to(each)
            for name, each in outputs.items()
            if isinstance(each, torch.Tensor) and (each.is_floating_point() or each.is_complex())
        }


Leaves = dict[str, Any]
# Runs the case one way. Returns the outputs' leaves and the gradients.
Step = Callable[[Call], tuple[Leaves, Leaves]]


@dataclass
class Result:
    outputs: Leaves
    gradients: Leaves
    written: Leaves  # inputs and buffers afterwards
    differentiable: list[str]
    strides: dict[str, tuple[int, ...]]
    aliases: list[list[str]]
    random_state: list[torch.Tensor]
    # The tensors themselves, which later calls must leave alone.
    held: dict[str, torch.Tensor] = field(default_factory=dict)

    def values(self) -> Leaves:
        return {**self.outputs, **self.gradients, **self.written}


def differentiable(outputs: Leaves) -> dict[str, torch.Tensor]:
    return {name: each for name, each in outputs.items() if getattr(each, "requires_grad", False)}


def with_autograd(forward: Callable[[Inputs], Leaves]) -> Step:
    def step(call: Call) -> tuple[Leaves, Leaves]:
        with call.watcher.forward():
            outputs = forward(call.inputs)
        if roots := differentiable(outputs):
            cotangents = call.cotangents(outputs)
            with call.watcher.backward(list(roots.values())):
                torch.autograd.backward(list(roots.values()), [cotangents[name] for name in roots])
        return outputs, {name: leaf.grad for name, leaf in call.leaves.items()}

    return step


def calling(fn: Callable[..., Any]) -> Step:
    return with_autograd(lambda inputs: dict(trees.walk(fn(*inputs[0], **inputs[1]), "output")))


def draw_inputs(case: Case, draw: Draw) -> Inputs:
    _seed(draw.seed)
    try:
        inputs = case.make_inputs()
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"make_inputs() raised {describe(error)}{user_line(error)}") from None
    return _grown(inputs) if draw.grow else inputs


def input_tensors(inputs: Inputs) -> dict[str, torch.Tensor]:
    return {**trees.tensors(inputs[0], "input"), **trees.tensors(inputs[1], "input")}


def call(case: Case, step: Step, draw: Draw, watcher: Watcher | None = None) -> Result:
    watcher = watcher or Watcher()
    with case.state.borrowed():
        inputs = draw_inputs(case, draw)
        given, state = input_tensors(inputs), case.state.tensors()
        versions = {name: torch_api.version_of(tensor) for name, tensor in state.items()}
        named = {**given, **state}
        wanted = {name: each for name, each in named.items() if each.requires_grad and (each.is_leaf or name in given)}
        leaves = {f"gradient of {name}": each for name, each in wanted.items()}
        for leaf in leaves.values():
            leaf.grad = None
            leaf.retain_grad()  # for an input that make_inputs computed from another tensor
        outputs, gradients = step(Call(inputs, leaves, draw.seed, watcher))
        for name, tensor in case.state.tensors().items():
            if not tensor.requires_grad or torch_api.version_of(tensor) != versions.get(name):
                given[name] = tensor

        def copies(values: Leaves) -> Leaves:
            return {name: watcher.read(v) if isinstance(v, torch.Tensor) else v for name, v in values.items()}

        results = {name: each for name, each in outputs.items() if isinstance(each, torch.Tensor)}
        of_state = {_storage(tensor) for tensor in state.values()}
        held = {name: each for name, each in {**results, **gradients}.items() if each is not None}
        return Result(
            copies(outputs),
            copies(gradients),
            copies({f"{name} afterwards": tensor for name, tensor in given.items()}),
            list(differentiable(outputs)),
            {name: _strides(tensor) for name, tensor in results.items()},
            _aliases({**results, **named}),
            _random_state(case.settings.device),
            {name: each.detach() for name, each in held.items() if _storage(each) not in of_state},
        )


def _seed(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if torch.accelerator.is_available():
        torch.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)  # manual_seed also records a stack for each absent device


def _random_state(device: str) -> list[torch.Tensor]:
    on_device = [] if device == "cpu" else [torch.get_device_module(device).get_rng_state(device)]
    return [torch.get_rng_state(), *on_device]


def _grown(inputs: Inputs) -> Inputs:
    old = list(trees.tensors(inputs).values())
    leading = next((each.shape[0] for each in old if each.dim() and each.shape[0] > 1), None)

    def grow(tensor: torch.Tensor) -> torch.Tensor:
        grown = tensor.detach()
        for dim, size in enumerate(tensor.shape):
            if size == leading:
                grown = torch.cat([grown, grown.narrow(dim, 0, 1)], dim)
        return grown.requires_grad_(tensor.requires_grad)

    return trees.with_tensors(inputs, [grow(tensor) for tensor in old])


def _storage(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr() if tensor.numel() and tensor.layout == torch.strided else 0


def _strides(tensor: torch.Tensor) -> tuple[int, ...]:
    """With -1 where a stride means nothing."""
    if not _storage(tensor):
        return ()
    return tuple(stride if size > 1 else -1 for size, stride in zip(tensor.shape, tensor.stride()))


def _aliases(tensors: dict[str, torch.Tensor]) -> list[list[str]]:
    sharing: dict[int, list[str]] = {}
    for name, tensor in tensors.items():
        sharing.setdefault(_storage(tensor), []).append(name)
    return [names for storage, names in sharing.items() if storage and len(names) > 1]
