"""The few of many things that are needed for an effect, in few trials."""

import bisect
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def fewest(candidates: Sequence[T], suffice: Callable[[tuple[T, ...]], bool], most: int | None = None) -> list[T]:
    """Some that suffice, or none if it takes more than `most`. Those that come first are preferred, and come first."""
    left, needed = tuple(candidates), tuple[T, ...]()

    def suffice_up_to(last: int) -> bool:
        return suffice((*left[: last + 1], *needed))

    while left and len(needed) != most and suffice_up_to(len(left) - 1):
        last = bisect.bisect(range(len(left) - 1), False, key=suffice_up_to)
        left, needed = left[:last], (left[last], *needed)
        if suffice(needed):
            return list(needed)
    return []
