"""Making a failing program small."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from harness.program import edits
from harness.program.model import Program
from harness.program.tidy import tidied


class Shrinker:
    """`best` is the smallest failing program so far, so shrinking may be cut short at any time."""

    def __init__(self, program: Program, still_fails: Callable[[Program], bool]) -> None:
        self.best, self._still_fails = program, still_fails
        self._tried = {program.source}

    def shrink(self) -> Program:
        while True:
            before = self.best
            self._drop_outputs()
            self._drop_unread_inputs()
            self._drop_steps()
            for versions in (edits.plainer_inputs, edits.plainer_structure):
                self._take_all(versions)
            if len(self.best.steps()) <= 12:
                self._take_all(edits.plainer_ops)
            if self.best is before:
                return self.best

    def disconnect_until(self, done: Callable[[], bool]) -> None:
        """A last resort where the program also shows another bug, which may need one op to feed another."""
        for program in edits.disconnected(self.best):
            if not done():
                self._attempt(program)

    def _attempt(self, program: Program) -> bool:
        return self._attempt_as_it_is(tidied(program))

    def _attempt_as_it_is(self, program: Program) -> bool:
        if program.source in self._tried:
            return False
        self._tried.add(program.source)
        if edits.breaks_a_contract(program) or not self._still_fails(program):
            return False
        self.best = program
        return True

    def _drop_outputs(self) -> None:
        self._attempt(edits.with_outputs(self.best, self.best.outputs))
        for start, size in stretches(lambda: len(self.best.outputs)):
            while start < len(outputs := self.best.outputs) and len(outputs) > size:
                kept = outputs[:start] + outputs[start + size :]
                ways = [edits.with_outputs(self.best, kept)]
                if size == 1:  # the finding may need an op that no output does
                    ways.append(replace(self.best, outputs=kept))
                if not any(map(self._attempt, ways)):
                    break

    def _drop_unread_inputs(self) -> None:
        """Any are left only if the finding needs the values that the others have after them."""
        read = tidied(self.best).inputs
        for unread in [each for each in reversed(self.best.inputs) if each not in read]:
            inputs = tuple(each for each in self.best.inputs if each != unread)
            self._attempt_as_it_is(replace(self.best, inputs=inputs))

    def _drop_steps(self) -> None:
        for start, size in stretches(lambda: len(self.best.steps())):
            while doomed := self.best.steps()[start : start + size]:
                ways = (True, False) if size == 1 else (True,)
                if not any(self._attempt(edits.without_steps(self.best, doomed, bypass)) for bypass in ways):
                    break

    def _take_all(self, versions: Callable[[Program], Iterator[Program]]) -> None:
        failed = 0  # versions come in a stable order, so those that failed need no second try in this round
        while candidates := list(versions(self.best))[failed:]:
            failed += not self._attempt(candidates[0])


def narrowed_to(program: Program, result: str) -> Program:
    """With only the outputs that bear on one result, such as `output[2]` or `gradient of input[0]`.

    All inputs stay: they share one random stream, so without one the later ones would get other values.
    """
    outputs = [name for at, name in enumerate(program.outputs) if result == f"output[{at}]"]
    arguments = [each for each in program.inputs if each.role == "argument"]
    for at, argument in enumerate(arguments):
        if result == f"gradient of input[{at}]":
            outputs = [name for name in program.outputs if argument in edits.with_outputs(program, (name,)).inputs]
    return replace(edits.with_outputs(program, tuple(outputs)), inputs=program.inputs) if outputs else program


def stretches(length: Callable[[], int]) -> Iterator[tuple[int, int]]:
    """What to try deleting, as start and size: halves first, single items last."""
    size = length()
    while size > 1 or (size == 1 == length()):
        size = max(1, min(size, length()) // 2)
        start = 0
        while start < length():
            yield start, size
            start += size
        if size == 1:
            return
