"""Finding the tensors and modules that a function uses without being given them."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from harness.repro.trees import tensors_in


class OutsideTensors(TorchFunctionMode):
    """Calls `found` with each tensor that is used before anything has made it."""

    def __init__(self, inputs: list[torch.Tensor], found: Callable[[torch.Tensor], None]) -> None:
        super().__init__()
        self.found = found
        self.known = WeakIdKeyDictionary(dict.fromkeys(inputs))

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for tensor in filter(torch.is_tensor, tree_leaves((args, kwargs))):
            if tensor not in self.known:
                self.known[tensor] = None
                self.found(tensor)
        result = function(*args, **(kwargs or {}))
        self.known.update(dict.fromkeys(filter(torch.is_tensor, tree_leaves(result))))
        return result


def used_by(function: Any, inputs: Any, namespace: dict[str, Any]) -> tuple[list[torch.nn.Module], list[torch.Tensor]]:
    """The modules that it calls, and the outside tensors in order of use and then those in `namespace`."""
    modules, initial = [], WeakIdKeyDictionary()
    named = {tensor: tensor.detach().clone() for tensor in filter(torch.is_tensor, namespace.values())}

    def remember(tensor: torch.Tensor) -> None:
        initial[tensor] = tensor.detach().clone()

    with (
        torch.nn.modules.module.register_module_forward_pre_hook(lambda module, _: modules.append(module)),
        OutsideTensors(tensors_in(inputs), remember),
    ):
        function(*inputs)
    state = {**dict(initial.items()), **named}
    for tensor, values in state.items():
        tensor.data.copy_(values)
    return modules, list(state)
