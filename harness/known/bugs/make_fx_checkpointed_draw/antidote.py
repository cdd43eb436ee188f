import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

import torch
import torch.utils.checkpoint
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.utils._python_dispatch import TorchDispatchMode

from harness.known.patches.patching import Patch, around, together


class KeptDraws(TorchDispatchMode):
    """The first run keeps what each random op gives, and a later one hands that out again."""

    supports_higher_order_operators = True

    def __init__(self, draws: list[Any], replaying: bool) -> None:
        super().__init__()
        self.draws, self.replay = draws, iter(draws) if replaying else None

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.Tag.nondeterministic_seeded not in getattr(op, "tags", ()) or "attention" in op.name():
            return op(*args, **(kwargs or {}))
        if self.replay:
            kept = next(self.replay)
            return args[0].copy_(kept) if op._schema.is_mutable else kept
        result = op(*args, **(kwargs or {}))
        self.draws.append(torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, result))
        return result


def make_fx_checkpointed_draw() -> Patch:
    """While `make_fx` traces, a checkpointed block keeps its draws, for the graph cannot rewind the generator."""
    draws: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()

    @contextlib.contextmanager
    def hooks_and_mode(hooks: Any, frame: Any, replaying: bool) -> Iterator[None]:
        tracing_a_step = get_proxy_mode() and torch.compiler._is_non_strict_tracing()
        with hooks, KeptDraws(draws.setdefault(frame, []), replaying) if tracing_a_step else contextlib.nullcontext():
            yield

    def first_run(original: Any, frame: Any) -> Patch:
        return hooks_and_mode(original(frame), frame, replaying=False)

    def later_run(original: Any, frame: Any, *args: Any) -> Patch:
        return hooks_and_mode(original(frame, *args), frame(), replaying=True)

    return together(
        around(torch.utils.checkpoint, "_checkpoint_hook", first_run),
        around(torch.utils.checkpoint, "_recomputation_hook", later_run),
    )
