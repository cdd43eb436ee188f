"""A program: its parts, which can be rendered as a case file."""

from dataclasses import dataclass
from typing import Any

from harness.program.parts import Block, Function, Input, Parts, Shape, Size, Statement, Step, Value, steps_in
from harness.program.render import render

__all__ = ["Block", "Function", "Input", "Program", "Shape", "Size", "Statement", "Step", "Value", "steps_in"]


class Program(Parts):
    @property
    def source(self) -> str:
        """The program as a case file."""
        return render(self)

    def __repr__(self) -> str:
        return self.source

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(f"\n{self.source}")  # how Hypothesis prints a failing example


@dataclass(frozen=True, repr=False)
class TextProgram(Program):
    """It has text and no parts, so it is shrunk by statement."""

    text: str = ""

    @staticmethod
    def of(text: str) -> "TextProgram":
        return TextProgram((), (), (), text=text)

    @property
    def source(self) -> str:
        return self.text
