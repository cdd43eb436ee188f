"""Signs of life, by which whoever watches a worker tells a long run from a hang."""

import contextlib
from collections.abc import Callable, Iterator

listeners: list[Callable[[str, float], None]] = []


def beat(activity: str, patience: float = 1) -> None:
    """Say what starts now. `patience` is how many times the usual time limit it may take."""
    for listener in listeners:
        listener(activity, patience)


@contextlib.contextmanager
def listening(listener: Callable[[str, float], None]) -> Iterator[None]:
    listeners.append(listener)
    try:
        yield
    finally:
        listeners.remove(listener)
