"""Which forward op each backward op belongs to, and so which marks it must carry."""

import contextlib
from collections.abc import Iterator

from harness.run.compat.autograd import OF_A_WRITTEN_VIEW, Engine, last_autograd_number
from harness.run.eager.op import EagerOp


class Owners:
    def __init__(self, ops: list[EagerOp], uses: set[str]) -> None:
        self.engine = Engine[EagerOp]()
        self._ops, self._uses = ops, uses

    @contextlib.contextmanager
    def in_a_custom_function(self, call: EagerOp) -> Iterator[None]:
        """Its backward belongs to the call, not to one op of its forward."""
        number, start = last_autograd_number() + 1, len(self._ops)
        self._uses.add("autograd.Function")
        yield
        if inner := [op.marks for op in self._ops[start:] if op.marks is not None and op.marks != call.marks]:
            call.either, call.marks = [call.marks or {}, *inner], None
        self.engine.owners[number] = call

    def own_new_nodes(self, op: EagerOp) -> None:
        self.engine.owners.setdefault(last_autograd_number(), op)

    def inherit(self, op: EagerOp) -> None:
        op.origin = self.engine.formula
        if self.engine.node is None:
            if op.marks:
                self._uses.add("a marked hook")
            return
        owner, own = self.engine.owner, op.marks or {}
        op.marks = op.outer_marks = op.inlined_marks = None
        if op.origin in OF_A_WRITTEN_VIEW and not _is_a_plain_as_strided(owner):
            op.unlinked = True
            op.either = [{}, *(each.marks for each in self._ops if each.on_written_memory and each.marks)]
            return
        if owner is None:
            return
        op.site = owner.site + op.site
        op.line, op.module, op.checkpointed = owner.line, owner.module, owner.checkpointed
        op.outer_marks, op.inlined_marks = owner.outer_marks, owner.inlined_marks
        # Where a mark in a custom backward meets one of the same key round its forward, either may win.
        for marks in owner.allowed:
            op.either += [{**marks, **own}, {**own, **marks}]
        if op.either and op.either.count(op.either[0]) == len(op.either):
            op.marks, op.either = op.either[0], []


def _is_a_plain_as_strided(op: EagerOp | None) -> bool:
    return op is not None and op.key.name.startswith("as_strided") and not op.on_written_memory
