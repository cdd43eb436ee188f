"""A case made from a user's own objects, which must come out of the run as they went in."""

import contextlib
import copy
import random
import threading
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy
import torch

from harness.core.errors import UsageError
from harness.core.settings import Settings
from harness.repro.subclasses import parts_of
from harness.repro.trees import children_of, tensors_in
from harness.run.case import Case, Inputs, make_case
from harness.run.compat.configs import as_outside_ci, configured
from harness.run.compat.dynamo import reset_compiler, uncompiled
from harness.run.compat.settings import restoring_switches
from harness.run.devices import accelerators_in_use, device_of
from harness.run.limits import unusual_kinds

_turn = threading.RLock()


def case_of(fn: Any, inputs: Inputs, settings: Settings, compiler: Any, tracer: Any = None) -> Case:
    fn = uncompiled(fn)
    device = device_of([*tensors_in(inputs), *(fn.parameters() if isinstance(fn, torch.nn.Module) else ())])
    if settings.device == "cpu":
        settings = replace(settings, device=device)
    elif settings.device.partition(":")[0] != device.partition(":")[0]:
        raise UsageError(f"The inputs are not on the device {settings.device!r}. Move them and the model first.")

    # A model among the inputs is state, which is borrowed and not copied.
    kept: dict[int, Any] = {id(each): each for module in _modules_in(inputs) for each in (module, *tensors_in(module))}

    def make_inputs() -> Inputs:
        # Copied together, so that inputs which share memory still do.
        given = [each for each in tensors_in(inputs) if id(each) not in kept]
        detached = {id(each): each.detach() for each in given}
        cloned = {id(each): each.clone() for each in detached.values() if each.layout != torch.strided}
        fresh = dict(zip(detached, copy.deepcopy(list(detached.values()), cloned)))
        if seed := torch.initial_seed():
            for tensor in fresh.values():
                _vary(parts_of(tensor)[0], seed)
        for each in given:
            fresh[id(each)].requires_grad_(each.requires_grad)
        return copy.deepcopy(inputs, {**kept, **fresh})

    case = make_case(fn, make_inputs, settings, compiler, tracer)
    case.unusual_tensors.update(unusual_kinds(tensors_in(inputs)))  # copying them may fail already
    return case


def _modules_in(value: Any, parents: tuple[int, ...] = ()) -> Iterator[torch.nn.Module]:
    if isinstance(value, torch.nn.Module):
        yield value
    elif not isinstance(value, torch.Tensor | str | int | float | None) and id(value) not in parents:
        for child in children_of(value).values():
            yield from _modules_in(child, (*parents, id(value)))


def _vary(tensor: torch.Tensor, seed: int) -> None:
    """Other values for a later call. Moving the user's own keeps them in whatever range they must be."""
    if tensor.dim() and tensor.layout == torch.strided and 0 not in tensor.stride() and tensor.is_floating_point():
        tensor.copy_(tensor.roll(seed, 0) * (1 - 0.125 * seed))
    elif tensor.dim() > 1 and tensor.is_contiguous():
        tensor.copy_(tensor.roll(seed, 0))


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """Torch's compiler, configs and random state belong to the whole process, so threads take turns."""
    with _turn, _restoring_the_process():
        yield


@contextlib.contextmanager
def _restoring_the_process() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.callback(reset_compiler)
        stack.callback(random.setstate, random.getstate())
        stack.callback(numpy.random.set_state, numpy.random.get_state())
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        for index in accelerators_in_use():
            module = torch.get_device_module()
            stack.callback(_unless_it_is_lost, module.set_rng_state, module.get_rng_state(index), index)
        for context in (restoring_switches(), warnings.catch_warnings(), configured({}), as_outside_ci()):
            stack.enter_context(context)
        warnings.simplefilter("ignore")
        yield


def _unless_it_is_lost(restore: Any, *arguments: Any) -> None:
    with contextlib.suppress(torch.AcceleratorError):
        restore(*arguments)
