"""Keeping the ranks of a case in step. A run that one rank makes alone would wait for ever in its first collective."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import torch.distributed as dist

T = TypeVar("T")


class Ranks:
    def __init__(self, together: bool) -> None:
        """A case that issues no collective may be checked by one rank alone, and is then not `together`."""
        real = together and dist.is_initialized() and dist.get_backend() != "fake"
        self.count = dist.get_world_size() if real else 1
        self.own = dist.get_rank() if real else 0
        self._runs: list[Callable[..., Any]] = []
        self._has_the_turn = False

    def gather(self, value: T) -> list[T]:
        values = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value)
        return values

    def shared(self, run: Callable[..., T]) -> Callable[..., T]:
        """A run that the other ranks make too, if this one asks for it during its turn."""
        if self.count == 1:
            return run
        number = len(self._runs)
        self._runs.append(run)

        def ask_and_run(*arguments: Any) -> T:
            if self._has_the_turn:
                self.gather((number, arguments))
            return run(*arguments)

        return ask_and_run

    def in_turn(self, judge: Callable[[], T]) -> T:
        """Each rank's rules decide on further runs by its own numbers. So one judges while the others serve it."""
        for rank in range(self.own):
            self._serve(rank)
        self._has_the_turn = True
        result = judge()
        self._has_the_turn = False
        self.gather(None)
        for rank in range(self.own + 1, self.count):
            self._serve(rank)
        return result

    def _serve(self, rank: int) -> None:
        request: Any
        while request := self.gather(None)[rank]:
            number, arguments = request
            with contextlib.suppress(Exception):  # the rank that asked sees the same, and deals with it
                self._runs[number](*arguments)
