"""The eager run's log: each op with the annotations that were in force. All expected marks come from here."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.checkpoint import CheckpointPolicy

from harness.run.calls import Watcher
from harness.run.compat.autograd import around_each_backward, around_each_custom_function, around_each_policy
from harness.run.compat.collectives import COLLECTIVE, is_collective
from harness.run.compat.ops import is_random, is_view, noting_idle_dropouts
from harness.run.eager.autograd import Owners
from harness.run.eager.marks import Places
from harness.run.eager.memory import Memory
from harness.run.eager.op import EagerOp
from harness.run.tracer import Executed, Key, Tracer


class EagerLog(Watcher):
    def __init__(self, module_names: dict[int, str]) -> None:
        self.ops: list[EagerOp] = []
        # For nodes that no op above explains: an idle dropout's copy, and those in flex attention's functions.
        self.stand_ins: list[EagerOp] = []
        self.uses: set[str] = set()  # features of torch that no single op shows
        self.writes_outside = False  # to a tensor that was there before the call
        self.writes_a_gradient_outside = False  # such a tensor may now hold a value that needs one
        self.needs_a_gradient = False  # some operand does, though perhaps no result
        self.reads_a_number = False
        self.read_by_python: list[tuple[int, EagerOp]] = []  # ops whose results became numbers, and when
        self.tracer = Tracer(self._log, self._log_number)
        self.tracer.inside_flex = Tracer(lambda ran: self.stand_ins.append(self._op_here(ran.key, view=False)))
        self.places = Places(module_names, self.uses)
        self._owners = Owners(self.ops, self.uses)
        self._memory = Memory()
        self._copies: dict[int, EagerOp] = {}

    @contextlib.contextmanager
    def forward(self) -> Iterator[None]:
        with (
            self.places.following_modules(),
            around_each_custom_function(self._in_a_custom_function),
            around_each_backward(lambda outputs, _: self._in_a_backward(outputs)),
            around_each_policy(self._noting_the_policy),
            noting_idle_dropouts(self._log_idle_dropout),
            self.places.following_marks(),
            self.tracer,
        ):
            yield

    @contextlib.contextmanager
    def backward(self, outputs: list[torch.Tensor]) -> Iterator[None]:
        with self._in_a_backward(outputs), self.places.following_marks(), self.tracer:
            yield

    def _in_a_custom_function(self) -> contextlib.AbstractContextManager[None]:
        return self._owners.in_a_custom_function(self._op_here(Key("apply", (), ()), view=False))

    def _in_a_backward(self, outputs: list[torch.Tensor]) -> contextlib.AbstractContextManager[None]:
        """The harness's, or one that the case runs itself."""
        if not self._owners.engine.is_running:
            self._memory.note_what_is_kept()
        return self._owners.engine.following(outputs)

    @contextlib.contextmanager
    def _noting_the_policy(self) -> Iterator[list[Any]]:
        start, answers = len(self.ops), list[Any]()
        yield answers
        for op in self.ops[start:]:
            op.must_be_saved = answers in ([CheckpointPolicy.MUST_SAVE], [True])

    def read(self, tensor: torch.Tensor) -> torch.Tensor:
        copy, pending = super().read(tensor), self._memory.writers_of([tensor])
        if pending:
            self._copies[id(copy)] = pending[0]
        while pending:
            op = pending.pop()
            if not op.live:
                op.live = True
                pending += op.sources
        return copy

    def makers_of(self, values: dict[str, Any]) -> dict[str, EagerOp]:
        """The op that last wrote each of this call's results."""
        return {name: self._copies[id(value)] for name, value in values.items() if id(value) in self._copies}

    def _op_here(self, key: Key, view: bool) -> EagerOp:
        return self.places.op_here(key, len(self.ops), self._owners.engine.is_running, view)

    def _log_idle_dropout(self, operand: torch.Tensor) -> None:
        bits = (self.tracer.fingerprint(operand),)
        self.stand_ins.append(self._op_here(Key("clone", bits, bits), view=False))
        self.uses.add("an idle dropout")

    def _log_number(self, reads: list[torch.Tensor]) -> None:
        self.reads_a_number = True
        self.read_by_python += [(len(self.ops), op) for op in self._memory.writers_of(reads)]

    def _log(self, executed: Executed) -> None:
        op = self._op_here(executed.key, is_view(executed.op))
        op.random = is_random(executed.op)
        if is_collective(executed.op):
            self.uses.add(COLLECTIVE)
        if op.random:
            self.uses.add("a draw")
        if op.checkpointed and op.random:
            self.uses.add("a draw in a checkpoint")
        if not op.backward:
            self._owners.own_new_nodes(op)
            self._note_forward_facts(executed)
        elif op.recomputed:
            op.marks = None  # marks round the checkpoint are not in force now; the first run's op speaks for it
        else:
            self._owners.inherit(op)
        self._memory.follow(op, executed)
        self.ops.append(op)

    def _note_forward_facts(self, executed: Executed) -> None:
        reads_a_gradient = any(each.requires_grad for each in executed.reads)
        self.needs_a_gradient |= reads_a_gradient
        self.writes_outside |= len(self._memory.writers_of(executed.writes)) < len(executed.writes)
        if self.writes_outside and executed.writes and torch.is_grad_enabled():
            self.writes_a_gradient_outside |= reads_a_gradient
