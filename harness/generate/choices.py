"""The generator's only source of chance. Hypothesis or a seeded generator stands behind it."""

import random
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


class Choices:
    """Every choice is simplest at zero, which is where Hypothesis shrinks to."""

    def __init__(
        self,
        integer: Callable[[int, int], int],
        chance: Callable[[float], bool],
        together: Callable[[Callable[[], bool]], bool] = lambda choose: choose(),
    ) -> None:
        """`together` runs a function whose choices a shrinker may delete as one."""
        self.integer, self.chance, self.together = integer, chance, together

    @staticmethod
    def made_by(source: random.Random) -> "Choices":
        return Choices(source.randint, lambda chance: source.random() < chance)

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def recent(self, options: Sequence[T]) -> T:
        """Mostly one of the last, so that programs grow deep and not only wide."""
        reach = len(options) if self.chance(0.35) else min(2, len(options))
        return options[-1 - self.integer(0, reach - 1)]
