"""Where an op runs: under which marks, at which line, and in which module and checkpoint."""

import contextlib
import linecache
import os
import sys
from collections.abc import Iterator
from itertools import takewhile
from types import FrameType
from typing import Any

import torch

from harness.run.compat.annotations import OpenMarks, current_annotations
from harness.run.compat.autograd import Engine, checkpoint_role
from harness.run.eager.op import EagerOp
from harness.run.frames import is_users, stack
from harness.run.marks import marks_of, request_of
from harness.run.tracer import Key


class Places:
    def __init__(self, module_names: dict[int, str], uses: set[str]) -> None:
        self.open = OpenMarks()
        self.source_lines: dict[str, str] = {}
        self.config_names: set[str] = set()
        self.foreign_keys: set[str] = set()  # of marks that torch holds open, though this thread did not open them
        self._uses = uses
        self._module_names = module_names
        self._modules = [""]
        self._blocks: dict[FrameType, int] = {}

    @contextlib.contextmanager
    def following_modules(self) -> Iterator[None]:
        def enter(module: torch.nn.Module, _: Any) -> None:
            self._modules.append(self._module_names.get(id(module), self._modules[-1]))

        def leave(*_: Any) -> None:
            self._modules.pop()

        hooks = torch.nn.modules.module
        with hooks.register_module_forward_pre_hook(enter), hooks.register_module_forward_hook(leave, always_call=True):
            yield

    @contextlib.contextmanager
    def following_marks(self) -> Iterator[None]:
        with self.open.following():
            yield
        self._blocks.clear()

    def op_here(self, key: Key, index: int, backward: bool, view: bool) -> EagerOp:
        annotations = self.open.now()
        self.foreign_keys.update(map(str, current_annotations().keys() - annotations.keys()))
        if request := request_of(annotations):
            self.config_names.update(name for name, _ in request.configs)
        op = EagerOp(key, marks_of(annotations), backward, view, "", self._modules[-1], index)
        outer, inlined = self.open.round_bodies(), self.open.round_bodies(inlined=["invoke_subgraph"])
        op.outer_marks = op.marks if _same_objects(outer, annotations) else marks_of(outer)
        op.inlined_marks = op.marks if _same_objects(inlined, annotations) else marks_of(inlined)
        self._read_the_stack(op)
        return op

    def _read_the_stack(self, op: EagerOp) -> None:
        is_in_the_engine = False
        for frame in takewhile(lambda frame: frame.f_code.co_name != "call_eagerly", stack(sys._getframe())):
            filename = frame.f_code.co_filename
            if is_users(filename):
                if not is_in_the_engine:
                    op.site = ((filename, frame.f_lineno), *op.site)
                if not op.line:
                    op.line = f"{os.path.basename(filename)}:{frame.f_lineno}"
                    self.source_lines[op.line] = linecache.getline(filename, frame.f_lineno).strip()
            elif filename == torch.fx.traceback.__file__:
                self._uses.add("annotate_fn")
            elif role := checkpoint_role(frame):
                self._in_checkpoint(op, role, frame)
            elif Engine.starts_at(frame):
                is_in_the_engine = True

    def _in_checkpoint(self, op: EagerOp, role: str, frame: FrameType) -> None:
        op.checkpointed = True
        op.recomputed |= role == "recompute"
        if role == "policy":
            self._uses.add("a selective checkpoint")
        elif role == "block" and op.block is None:
            op.block = self._blocks.setdefault(frame, op.index)


def _same_objects(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return first.keys() == second.keys() and all(first[key] is second[key] for key in first)
