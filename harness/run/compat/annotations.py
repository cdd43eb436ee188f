"""Following `annotate` without trusting what torch makes of it."""

import contextlib
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any
from unittest import mock

import torch
import torch.fx.traceback

from harness.core.versions import release
from harness.run.compat.autograd import is_in_a_backward
from harness.run.frames import is_installed, is_users, stack

BUDGET_KEY = "_region_activation_memory_budget"
_TRUE_UNDER_DYNAMO = ["is_compiling", "is_dynamo_compiling"]
if release(torch.__version__) < (2, 12):
    _TRUE_UNDER_DYNAMO.append("is_exporting")  # even under torch.compile


def current_annotations() -> dict[str, Any]:
    """Torch's own view, which is under test."""
    return dict(torch.fx.traceback.get_current_meta().get("custom") or {})


def nested_compiler(node: torch.fx.Node) -> Any:
    """The one that a call of a nested compile region asks for: its forward's or its backward's."""
    options = (node.meta.get("custom") or {}).get("nested_region_config")
    if options is None or getattr(node.target, "__name__", "") != "invoke_subgraph":
        return None
    backward = node.meta.get("partitioner_tag") == "is_backward" or node.meta.get("autograd_backward")
    return options.bw_compiler if backward else options.fw_compiler


def nested_configs(node: torch.fx.Node) -> dict[str, Any]:
    """Without the one that torch puts in where the user gave none."""
    patches = getattr(nested_compiler(node), "keywords", {}).get("inductor_config_patches") or {}
    return {} if patches == {"triton.autotune_at_compile_time": True} else patches


def set_annotations(annotations: dict[str, Any]) -> None:
    meta = torch.fx.traceback.get_current_meta()
    meta.pop("custom", None)
    if annotations:
        meta["custom"] = annotations


@dataclass(frozen=True)
class _Open:
    annotations: dict[str, Any]
    bodies: frozenset[str] = frozenset()  # of the higher-order ops that it was opened in, by their modules' names


class OpenMarks:
    """The marks that this thread has opened, and not yet closed."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self.opened: set[Any] = set()  # every key
        # Marks that are open already are the caller's, unless another thread could have opened them.
        self._open = [] if other_threads_run_users_code() else [_Open(current_annotations())]

    def now(self) -> dict[str, Any]:
        return _merged(self._open)

    def round_bodies(self, inlined: Collection[str] = ()) -> dict[str, Any]:
        """Without those that were opened in a higher-order op, unless that op is of an inlined kind."""
        return _merged(each for each in self._open if each.bodies.issubset(inlined))

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        # Users import `annotate` by name, so the generator inside it is replaced, and not the name.
        (cell,) = torch.fx.traceback.annotate.__closure__  # type: ignore[misc]
        theirs = cell.cell_contents

        def annotate(annotation_dict: dict[str, Any]) -> Iterator[None]:
            if threading.get_ident() != self._thread and not is_in_a_backward():  # a GPU's has a thread of its own
                yield from theirs(annotation_dict)
                return
            entry = _Open(dict(annotation_dict), _bodies_round(sys._getframe()))
            self._open.append(entry)
            self.opened.update(annotation_dict)
            try:
                yield from theirs(annotation_dict)
            finally:
                self._open = [each for each in self._open if each is not entry]

        def for_this_call(decorator: Any) -> Any:
            """One that was made earlier holds on to torch's generator."""
            generator = annotate if decorator.func is theirs else decorator.func
            return type(decorator)(generator, decorator.args, decorator.kwds)

        cell.cell_contents = annotate
        try:
            with mock.patch.object(contextlib._GeneratorContextManagerBase, "_recreate_cm", for_this_call):
                yield
        finally:
            cell.cell_contents = theirs


def _bodies_round(frame: FrameType) -> frozenset[str]:
    files = (each.f_code.co_filename for each in stack(frame))
    return frozenset(Path(name).stem for name in files if "_higher_order_ops" in name)


def _merged(marks: Iterable[_Open]) -> dict[str, Any]:
    return {key: value for each in marks for key, value in each.annotations.items()}


def other_threads_run_users_code() -> bool:
    others = [frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident()]
    files = {each.f_code.co_filename for frame in others for each in stack(frame)}
    return any(is_users(name) and not is_installed(name) for name in files)


@contextlib.contextmanager
def pretending_to_compile(to_the_user: bool, to_optimizers: bool) -> Iterator[None]:
    """A memory budget refuses to be set in eager, and users guard marks with `is_compiling()` and its like.

    A traced optimizer keeps its step count in a float32 tensor, where eager's goes on with a Python float.
    """

    def pretending(really: Callable[[], bool]) -> Callable[[], bool]:
        def answer() -> bool:
            code = sys._getframe(1).f_code
            if code.co_name == "region_activation_memory_budget" or (to_optimizers and code.co_name == "_get_value"):
                return True
            return (to_the_user and is_users(code.co_filename)) or really()

        return answer

    answers: dict[str, Any] = {name: pretending(getattr(torch.compiler, name)) for name in _TRUE_UNDER_DYNAMO}
    with mock.patch.multiple(torch.compiler, **answers):
        yield
