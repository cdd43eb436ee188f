"""Calling a case. A `Run` takes a seed, and returns that call's inputs, outputs and gradients."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import torch

from harness.repro.trees import leaves_of, tensors_in, with_tensors

Run = Callable[[int], dict[str, Any]]
Compiler = Callable[[torch.fx.GraphModule, Any], Any]
CompiledWith = Callable[[Compiler], Run]
Pairs = list[tuple[torch.Tensor, torch.Tensor]]  # outputs with their tangents
MakeInputs = Callable[[], Any]


def no_pass(gm: torch.fx.GraphModule, example_inputs: Any) -> Any:
    return gm


def after(passes: Sequence[Compiler], compiler: Compiler) -> Compiler:
    def compile_graph(gm: torch.fx.GraphModule, example_inputs: Any) -> Any:
        for each in passes:
            gm = each(gm, example_inputs)
        return compiler(gm, example_inputs)

    return compile_graph


def forward_of(function: Callable[..., Any], draw_inputs: MakeInputs) -> Run:
    def run(seed: int) -> dict[str, Any]:
        torch.manual_seed(seed)
        inputs = draw_inputs()
        return {"inputs": inputs, "outputs": leaves_of(function(*inputs))}

    return run


def can_have_a_gradient(value: Any) -> bool:
    return torch.is_tensor(value) and (value.is_floating_point() or value.is_complex())


def tangents_for(outputs: Sequence[torch.Tensor], seed: int) -> list[torch.Tensor]:
    generator = torch.Generator().manual_seed(seed + 1000)
    return [torch.randn(output.shape, generator=generator, device="cpu").to(output) for output in outputs]


def backward(pairs: Pairs) -> None:
    torch.autograd.backward(*zip(*pairs))  # type: ignore[arg-type]


def backward_from_one_output(pairs: Pairs) -> None:
    output, tangent = pairs[0]
    output.backward(tangent)


def backward_twice(pairs: Pairs) -> None:
    outputs, tangents = zip(*pairs)
    torch.autograd.backward(outputs, tangents, retain_graph=True)
    torch.autograd.backward(outputs, tangents)


def with_backward(forward: Run, state: Sequence[torch.Tensor] = ()) -> Run:
    def run(seed: int) -> dict[str, Any]:
        results = forward(seed)
        leaves = [tensor for tensor in dict.fromkeys([*tensors_in(results["inputs"]), *state]) if tensor.requires_grad]
        for leaf in leaves:
            leaf.grad = None
            leaf.retain_grad()
        outputs = list(filter(can_have_a_gradient, results["outputs"]))
        pairs = zip(outputs, tangents_for(outputs, seed))
        backward([(output, tangent) for output, tangent in pairs if output.requires_grad])
        return {**results, "gradients": [leaf.grad for leaf in leaves]}

    return run


def whole_step_of(step: Callable[..., Any], draw_inputs: MakeInputs, eager: Run | None = None) -> Run:
    """For a step that holds its own backward. An eager run gives the tangents' shapes."""
    examples = list(filter(can_have_a_gradient, eager(0)["outputs"])) if eager else []

    def run(seed: int) -> dict[str, Any]:
        torch.manual_seed(seed)
        inputs = draw_inputs()
        outputs, gradients = step(inputs, tangents_for(examples, seed))
        return {"inputs": inputs, "outputs": outputs, "gradients": gradients}

    return run


def in_a_tuple(draw_input: MakeInputs) -> MakeInputs:
    return lambda: (draw_input(),)


def drawn_once(draw_inputs: MakeInputs) -> MakeInputs:
    torch.manual_seed(0)
    inputs = draw_inputs()
    return lambda: inputs


def seeding_python(draw_inputs: MakeInputs) -> MakeInputs:
    def draw() -> Any:
        random.seed(torch.initial_seed())
        return draw_inputs()

    return draw


def seeding_numpy(draw_inputs: MakeInputs) -> MakeInputs:
    import numpy

    def draw() -> Any:
        numpy.random.seed(torch.initial_seed())
        return draw_inputs()

    return draw


def restoring(draw_inputs: MakeInputs, state: Sequence[torch.Tensor]) -> MakeInputs:
    """Each call starts from the same state."""
    initial = [tensor.detach().clone() for tensor in state]

    def draw() -> Any:
        for tensor, values in zip(state, initial):
            tensor.data.copy_(values)
        return draw_inputs()

    return draw


def grown(inputs: Any) -> Any:
    """The leading size is one longer, wherever it occurs."""
    tensors = tensors_in(inputs)
    leading = next((tensor.shape[0] for tensor in tensors if tensor.dim() and tensor.shape[0] > 1), None)

    def grow(tensor: torch.Tensor) -> torch.Tensor:
        if leading not in tensor.shape or type(tensor) is not torch.Tensor:
            return tensor
        longer = tensor.detach()
        for dim, size in enumerate(tensor.shape):
            if size == leading:
                longer = torch.cat([longer, longer.narrow(dim, 0, 1)], dim)
        return longer.requires_grad_(tensor.requires_grad)

    return with_tensors(inputs, [grow(tensor) for tensor in tensors])


def growing(draw_inputs: MakeInputs, seed: int) -> MakeInputs:
    return lambda: grown(draw_inputs()) if torch.initial_seed() == seed else draw_inputs()


def shortening(draw_inputs: MakeInputs, size: int, length: int) -> MakeInputs:
    """Wherever an input has this size, only the first `length` are kept."""

    def shorten(tensor: torch.Tensor) -> torch.Tensor:
        if size not in tensor.shape:
            return tensor
        shorter = tensor.detach()[tuple(slice(length if each == size else None) for each in tensor.shape)]
        return (shorter.contiguous() if tensor.is_contiguous() else shorter).requires_grad_(tensor.requires_grad)

    def draw() -> Any:
        inputs = draw_inputs()
        return with_tensors(inputs, [shorten(tensor) for tensor in tensors_in(inputs)])

    return draw
