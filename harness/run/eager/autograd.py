"""Which forward op each backward op belongs to, and so which marks it must carry."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

from harness.run.compat.autograd import autograd_number, last_autograd_number, nodes_behind
from harness.run.eager.op import SUM_OF_GRADIENTS, EagerOp

# Autograd makes these for writes through views. No one op owns them, so they may carry no marks.
_OF_A_WRITTEN_VIEW = ("CopySlices", "AsStridedBackward")


class Owners:
    def __init__(self, ops: list[EagerOp], uses: set[str]) -> None:
        self.in_backward = False
        self._ops, self._uses = ops, uses
        self._owners: dict[int, EagerOp] = {}  # by autograd sequence number
        self._owners_of_writes: dict[int, EagerOp] = {}
        self._node: Any = None

    def following_custom_functions(self, call_here: Callable[[], EagerOp]) -> contextlib.AbstractContextManager[Any]:
        """A custom function's backward belongs to the call, not to one op of its forward."""
        apply = vars(torch.autograd.Function)["apply"]

        def logged_apply(function: type, *args: Any, **kwargs: Any) -> Any:
            number, start, owner = last_autograd_number() + 1, len(self._ops), call_here()
            self._uses.add("autograd.Function")
            result = apply.__get__(None, function)(*args, **kwargs)
            if inner := [op.marks for op in self._ops[start:] if op.marks is not None and op.marks != owner.marks]:
                owner.either, owner.marks = [owner.marks or {}, *inner], None
            self._owners[number] = owner
            return result

        return mock.patch.object(torch.autograd.Function, "apply", classmethod(logged_apply))

    @contextlib.contextmanager
    def following_nodes(self, outputs: list[torch.Tensor]) -> Iterator[None]:
        before = self.in_backward, self._node
        self.in_backward = True
        with contextlib.ExitStack() as stack:
            for node in nodes_behind(outputs):
                stack.enter_context(node.register_prehook(lambda _, node=node: setattr(self, "_node", node)))
                stack.enter_context(node.register_hook(lambda *_: setattr(self, "_node", None)))
            yield
        self.in_backward, self._node = before

    def own_new_nodes(self, op: EagerOp) -> None:
        number = last_autograd_number()
        if number not in self._owners:
            self._owners[number] = op
            # A write that needs its old values makes its own node, and then one for the copy that keeps them.
            if op.key.name == "clone" and number - 1 not in self._owners:
                self._owners_of_writes[number - 1] = op

    def inherit(self, op: EagerOp) -> None:
        if self._node is None:
            op.origin = SUM_OF_GRADIENTS
            if op.marks:
                self._uses.add("a marked hook")
            return
        op.origin = self._node.name().rpartition("::")[2]
        owner, own = self._owners.get(autograd_number(self._node)), op.marks or {}
        op.marks = op.outer_marks = op.inlined_marks = None
        if op.origin.startswith(_OF_A_WRITTEN_VIEW) and not _is_a_plain_as_strided(owner):
            op.unlinked = True
            op.either = [{}, *(each.marks for each in self._ops if each.on_written_memory and each.marks)]
            return
        if owner is None and (write := self._owners_of_writes.get(autograd_number(self._node))):
            op.unlinked = True
            op.either = [{}, write.marks or {}]
        if owner is None:
            return
        op.line, op.module, op.checkpointed = owner.line, owner.module, owner.checkpointed
        op.outer_marks, op.inlined_marks = owner.outer_marks, owner.inlined_marks
        op.owner = owner if owner.key.results else None  # a custom function's call is no op
        # Where a mark in a custom backward meets one of the same key round its forward, either may win.
        for marks in owner.either if owner.marks is None else [owner.marks]:
            op.either += [{**marks, **own}, {**own, **marks}]
        if op.either and op.either.count(op.either[0]) == len(op.either):
            op.marks, op.either = op.either[0], []


def _is_a_plain_as_strided(op: EagerOp | None) -> bool:
    return op is not None and op.key.name.startswith("as_strided") and not op.on_written_memory
