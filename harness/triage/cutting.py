"""Cutting the few lines that go wrong out of a model, and making their tensors small."""

import math
from collections.abc import Callable
from dataclasses import replace

from harness.core.transcript import Transcript, Value
from harness.triage.shrink import stretches

_MOST_WRITTEN_OUT = 2048  # elements of an input whose very values are needed


class Cutter:
    """`best` is the smallest transcript so far that fails."""

    def __init__(
        self, whole: Transcript, still_fails: Callable[[str], bool], literal_of: Callable[[Value], str]
    ) -> None:
        self.best, self._still_fails, self._literal_of = whole, still_fails, literal_of
        self._tried: set[str] = set()

    def cut(self) -> str | None:
        """The source of a case that needs only torch, if there is one that fails."""
        marked = tuple(line for line in self.best.lines if line.is_marked)
        if not (self._attempt(replace(self.best, lines=marked)) or self._attempt(self.best)):
            return None
        self._drop_lines()
        self._make_inputs_plainer()
        self._reduce_sizes()
        return self.best.source if self._write_out_what_is_saved() else None

    def _attempt(self, transcript: Transcript) -> bool:
        if not transcript.lines or (source := transcript.source) in self._tried:
            return False
        self._tried.add(source)
        if fails := self._still_fails(source):
            self.best = transcript
        return fails

    def _drop_lines(self) -> None:
        """From the end first: what the lines before the fault have made becomes an input, with the same values."""
        for start, size in stretches(lambda: len(self.best.lines)):
            while start < len(lines := self.best.lines[::-1]):
                if not self._attempt(replace(self.best, lines=(lines[:start] + lines[start + size :])[::-1])):
                    break

    def _make_inputs_plainer(self) -> None:
        edits: list[Callable[[Value], Value]] = [
            lambda value: replace(value, requires_grad=False),
            lambda value: replace(value, made="plain"),
            lambda value: replace(value, made="alike") if value.made == "saved" else value,
            lambda value: replace(value, order=tuple(sorted(value.order))),
        ]
        for edit in edits:
            edited = {name: edit(self.best.values[name]) for name in self.best.inputs}
            if not self._attempt(replace(self.best, values=edited)):
                for name, value in edited.items():
                    self._attempt(self.best.with_input(name, value))

    def _reduce_sizes(self) -> None:
        for size in self.best.sizes:
            smaller = [each for each in (2, 3, 4, 5, 8, 17, 64) if each < size and each not in self.best.sizes]
            for new in [*smaller[:1], *(each for each in smaller[1:] if each >= 8)]:
                if self._attempt(self.best.resized(size, new)):
                    break

    def _write_out_what_is_saved(self) -> bool:
        values = {name: self.best.values[name] for name in self.best.inputs}
        saved = {name: value for name, value in values.items() if value.made == "saved"}
        if any(math.prod(each.shape) > _MOST_WRITTEN_OUT for each in saved.values()):
            return False
        written = {
            name: replace(value, made="literal", literal=self._literal_of(value)) for name, value in saved.items()
        }
        return not saved or self._attempt(replace(self.best, values=values | written))
