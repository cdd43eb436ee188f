"""A case while it is being twisted, and the places in it that a twist may choose from."""

import ast
import copy
import itertools
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from harness.generate.motifs.motif import filled
from harness.program.text import function_named, is_stored, results_of

T = TypeVar("T")


@dataclass(frozen=True)
class Line:
    body: list[ast.stmt]
    statement: ast.stmt

    @property
    def at(self) -> int:
        return self.body.index(self.statement)


class Draft:
    """Whatever is asked for and is not there raises LookupError, which says that the twist does not apply."""

    def __init__(self, source: str, chance: random.Random) -> None:
        self.tree, self.chance = ast.parse(source), chance
        self.make_inputs = function_named(self.tree, "make_inputs")

    @property
    def fn(self) -> ast.FunctionDef:
        has_fn = any(getattr(each, "name", "") == "fn" for each in self.tree.body)
        return function_named(self.tree, "fn" if has_fn else "forward")

    def pick(self, options: Iterable[T]) -> T:
        return self.chance.choice(list(options))

    def expression(self, template: str, *operands: ast.expr | str) -> ast.expr:
        """The template has a motif's holes, and `$0`, `$1` and so on for the operands."""
        return ast.parse(self._text(template, operands), mode="eval").body

    def statements(self, template: str, *operands: ast.expr | str) -> list[ast.stmt]:
        return ast.parse(self._text(template, operands)).body

    def _text(self, template: str, operands: Iterable[ast.expr | str]) -> str:
        text = filled(template, self.chance)
        for number, operand in enumerate(operands):
            text = text.replace(f"${number}", operand if isinstance(operand, str) else f"({ast.unparse(operand)})")
        return text

    def replace(self, old: ast.expr, new: ast.expr) -> None:
        for parent in ast.walk(self.tree):
            for name, value in ast.iter_fields(parent):
                if value is old:
                    return setattr(parent, name, new)
                if isinstance(value, list) and old in value:
                    value[value.index(old)] = new
                    return

    def wrap(self, old: ast.expr, template: str, *others: ast.expr | str) -> None:
        self.replace(old, self.expression(template, copy.deepcopy(old), *others))

    def fresh_name(self, stem: str) -> str:
        taken = {getattr(each, key, None) for each in ast.walk(self.tree) for key in ("id", "arg", "name")}
        return next(name for number in itertools.count(1) if (name := f"{stem}{number}") not in taken)

    def lines(self) -> Iterator[Line]:
        """The statements of every function that computes."""
        functions = [each for each in ast.walk(self.tree) if isinstance(each, ast.FunctionDef)]
        for function in functions:
            if function.name not in ("make_inputs", "__init__"):
                yield from lines_of(function)

    def nodes(self, kind: type[T], where: Callable[[T], Any] = bool) -> list[T]:
        """In the statements that are no blocks."""
        simple = (each.statement for each in self.lines() if not hasattr(each.statement, "body"))
        return [node for each in simple for node in ast.walk(each) if isinstance(node, kind) and where(node)]

    def marks(self) -> list[ast.With]:
        blocks = (each.statement for each in self.lines() if isinstance(each.statement, ast.With))
        return [each for each in blocks if "annotate" in ast.unparse(each.items[0])]

    def variables(self) -> list[str]:
        """The parameters and locals of `fn`."""
        stored = [each.id for each in ast.walk(self.fn) if isinstance(each, ast.Name) and is_stored(each)]
        return list(dict.fromkeys([*self.parameters(), *stored]))

    def parameters(self) -> list[str]:
        return [each.arg for each in self.fn.args.args if each.arg != "self"]

    def inputs(self) -> list[ast.expr]:
        """The expressions that make tensors of numbers, without the call that asks for a gradient."""
        assigned = [each.value for each in self.make_inputs.body if isinstance(each, ast.Assign)]
        made = map(_without_gradient, [*assigned, *results_of(self.make_inputs)])
        return [each for each in made if isinstance(each, ast.Call | ast.Attribute | ast.Subscript) and _is_data(each)]

    def add_settings(self, **settings: Any) -> None:
        for statement in self.tree.body:
            if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "SETTINGS":
                written = ast.literal_eval(statement.value)
                if settings | written != written | settings:
                    raise LookupError("The case needs the settings that it has.")
                statement.value = ast.parse(repr(written | settings), mode="eval").body
                return
        first = next(at for at, each in enumerate(self.tree.body) if isinstance(each, ast.FunctionDef | ast.ClassDef))
        self.tree.body[first:first] = ast.parse(f"SETTINGS = {settings!r}").body


def lines_of(block: ast.FunctionDef | ast.With) -> Iterator[Line]:
    for statement in block.body:
        yield Line(block.body, statement)
        if isinstance(statement, ast.With):
            yield from lines_of(statement)


def called(call: ast.Call) -> str:
    return getattr(call.func, "attr", "")


def _without_gradient(made: ast.expr) -> ast.expr:
    is_asked = isinstance(made, ast.Call) and called(made) == "requires_grad_"
    return made.func.value if is_asked else made  # type: ignore[attr-defined]


def _is_data(made: ast.expr) -> bool:
    """Indices are made without a type."""
    text = ast.unparse(made)
    return any(each in text for each in ("randn", "torch.rand(", "uniform_", "dtype=")) and "torch.tensor(" not in text
