"""A motif: a few lines that make the compiler take one of its decisions."""

import ast
import random
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from harness.core.errors import UsageError, nearest
from harness.generate.motifs.holes import HOLES, OPERANDS
from harness.program.text import case_of

_INNERMOST_HOLE = re.compile(r"\{([^{}:]+|[^{}]*\|[^{}]*)\}")


@dataclass(frozen=True)
class Motif:
    """`code` is statements, and then an expression for the results. It is put inside a mark.

    `{a|b}` is a hole for one of these texts, and `{name}` for one of a row of `HOLES`. A name in capitals gets the same
    text throughout. With the first text in each hole, the code must run and make `fires` fire. With others it need not.
    The names that it reads are its inputs. `OPERANDS` says how each is made, unless `operands` does.
    """

    name: str
    code: str
    operands: Mapping[str, str] = field(default_factory=dict)
    fires: str = ""  # a rewrite rule, by its name as a suspect
    definition: str = ""  # source that the code needs
    settings: Mapping[str, Any] = field(default_factory=dict)  # as in a case file
    weight: int = 1  # how often it comes up in each round

    @property
    def stands_alone(self) -> bool:
        return bool(self.definition or self.settings)

    def source(self, chance: random.Random | None = None) -> str:
        """As a case file. With no `chance`, each hole gets its first text."""
        filler = _Filler(chance)
        code = filler.filled(textwrap.dedent(self.code))
        operands = {**OPERANDS, **self.operands}
        inputs: dict[str, str] = {}

        def add_inputs_of(text: str) -> None:
            for name in _free_names(text):
                if name in operands and name not in inputs:
                    source = filler.filled(operands[name])
                    add_inputs_of(source)
                    inputs[name] = source

        try:
            add_inputs_of(code)
            return case_of(code, inputs, filler.filled(self.definition), dict(self.settings))
        except SyntaxError as error:
            raise UsageError(f"The motif {self.name} is not Python: {error.msg}, in {error.text!r}.") from None


def filled(text: str, chance: random.Random) -> str:
    return _Filler(chance).filled(text)


def _free_names(text: str) -> list[str]:
    tree = ast.parse(text)
    if not (tree.body and isinstance(tree.body[-1], ast.Expr)):
        raise SyntaxError("it does not end in an expression", ("", 1, 1, text))
    targets = (each.targets for each in ast.walk(tree) if isinstance(each, ast.Assign))
    assigned = {each.id for some in targets for each in some if isinstance(each, ast.Name)}
    return sorted({each.id for each in ast.walk(tree) if isinstance(each, ast.Name)} - assigned)


class _Filler:
    def __init__(self, chance: random.Random | None) -> None:
        self._chance = chance
        self._fixed: dict[str, str] = {}

    def filled(self, text: str) -> str:
        while _INNERMOST_HOLE.search(text):
            text = _INNERMOST_HOLE.sub(lambda hole: self._text_for(hole[1]), text)
        return text

    def _text_for(self, hole: str) -> str:
        if "|" in hole:
            return self._one_of(hole.split("|"))
        if hole not in HOLES:
            raise UsageError(f"A motif has the unknown hole {{{hole}}}.{nearest(hole, HOLES)}")
        text = self._one_of(HOLES[hole])
        return self._fixed.setdefault(hole, self.filled(text)) if hole.isupper() else text

    def _one_of(self, texts: list[str]) -> str:
        return self._chance.choice(texts) if self._chance else texts[0]
