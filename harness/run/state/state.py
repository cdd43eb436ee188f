"""The parameters, buffers and other tensors that a case uses, and lending them to one call."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch

from harness.run.compat.dynamo import undo_compiling_in_place
from harness.run.compat.settings import restoring_switches
from harness.run.state.snapshot import Snapshot


@dataclass
class State:
    snapshot: Snapshot = field(default_factory=Snapshot)  # of all that the case can reach
    modules: dict[str, torch.nn.Module] = field(default_factory=dict)  # none is part of another
    loose: dict[str, torch.Tensor] = field(default_factory=dict)  # those that belong to no module
    order: list[str] = field(default_factory=list)  # these tensors come first, as they do in a repro
    own_backward: bool = False  # the case is a whole step, which leaves no graph to differentiate
    has_optimizer: bool = False
    draws_with_numpy: bool = False

    def tensors(self) -> dict[str, torch.Tensor]:
        """Each tensor once, so tied weights have one name."""
        found: dict[int, tuple[str, torch.Tensor]] = {}
        for prefix, module in self.modules.items():
            for name, tensor in (*module.named_parameters(prefix), *module.named_buffers(prefix)):
                found.setdefault(id(tensor), (name, tensor))
            for path, child in module.named_modules(prefix=prefix):
                for name, value in vars(child).items():
                    if isinstance(value, torch.Tensor):
                        found.setdefault(id(value), (f"{path}.{name}".lstrip("."), value))
        for name, tensor in self.loose.items():
            found.setdefault(id(tensor), (name, tensor))
        named = dict(found.values())
        return {name: named[name] for name in (*self.order, *named) if name in named}

    def module_names(self) -> dict[int, str]:
        roots = reversed(self.modules.items())
        return {id(child): name for prefix, root in roots for name, child in root.named_modules(prefix=prefix)}

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[None]:
        """Lend the state to one call, with no gradients. Afterwards all is as it was."""
        try:
            for root in self.modules.values():
                undo_compiling_in_place(root)  # or its own compiler would run, and not the one under test
            for tensor in self.tensors().values():
                if tensor.is_leaf:
                    tensor.grad = None
            with restoring_switches():
                yield
        finally:
            self.snapshot.restore()
