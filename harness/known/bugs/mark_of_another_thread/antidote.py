import contextlib
import threading
from collections.abc import Iterator
from typing import Any
from unittest import mock

from torch.fx import traceback


@contextlib.contextmanager
def mark_of_another_thread() -> Iterator[None]:
    """Only the thread that switched this on can annotate."""
    (cell,) = traceback.annotate.__closure__  # type: ignore[misc]
    original, owner = cell.cell_contents, threading.get_ident()

    def annotate(annotation_dict: dict[str, Any]) -> Iterator[None]:
        yield from original(annotation_dict) if threading.get_ident() == owner else [None]

    cell.cell_contents = annotate
    without_those_open_already = {key: each for key, each in traceback.get_current_meta().items() if key != "custom"}
    try:
        with mock.patch.object(traceback, "current_meta", without_those_open_already):
            yield
    finally:
        cell.cell_contents = original
