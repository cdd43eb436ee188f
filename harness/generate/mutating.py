"""Variations on a case file that has failed before. Bugs sit next to bugs. Running one in eager says if it is valid."""

import ast
import random
import re
from collections.abc import Callable
from dataclasses import dataclass

from harness.program.model import Program

_MARK = 'torch.fx.traceback.annotate({"compile_with_inductor": %s})'
_MARK_VALUES = ("0", "0", '{"inductor_region": 1}', '{"inductor_configs": {"max_fusion_size": 2}}')
_UNARY = ("sin", "cos", "tanh", "sigmoid", "relu", "neg", "clone", "abs", "dropout", "detach")
_SETTINGS = (
    *({"entry": entry} for entry in ("compile", "make_fx", "export", "reload")),
    {"partitioner": "min_cut"},
    {"partitioner": "default"},
    {"entry": "compile", "dynamic": True},
)


@dataclass(frozen=True, repr=False)
class Mutant(Program):
    """It has text and no parts, so it is shrunk by statement."""

    text: str = ""

    @staticmethod
    def of(text: str) -> "Mutant":
        return Mutant((), (), (), text=text)

    @property
    def source(self) -> str:
        return self.text


def mutant_of(source: str, seed: str) -> Mutant:
    chance = random.Random(seed)
    tree = ast.parse(source)
    for change in chance.sample(_CHANGES, chance.randint(1, 3)):
        change(tree, chance)
    return Mutant.of(ast.unparse(ast.fix_missing_locations(tree)) + "\n")


def _bodies(tree: ast.Module) -> list[list[ast.stmt]]:
    functions = (each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef))
    computing = [each for each in functions if each.name not in ("make_inputs", "__init__")]
    return [node.body for each in computing for node in ast.walk(each) if isinstance(node, ast.FunctionDef | ast.With)]


def _mark_a_statement(tree: ast.Module, chance: random.Random) -> None:
    places = [
        (body, at)
        for body in _bodies(tree)
        for at, each in enumerate(body)
        if isinstance(each, ast.Assign | ast.Return)
    ]
    for body, at in chance.sample(places, min(1, len(places))):
        mark = ast.parse(_MARK % chance.choice(_MARK_VALUES), mode="eval").body
        body[at] = ast.With([ast.withitem(mark)], [body[at]])


def _drop_a_mark(tree: ast.Module, chance: random.Random) -> None:
    marks = [(body, at, each) for body in _bodies(tree) for at, each in enumerate(body) if _is_a_mark(each)]
    for body, at, mark in chance.sample(marks, 1 if len(marks) > 1 else 0):
        body[at : at + 1] = mark.body  # type: ignore[attr-defined]


def _is_a_mark(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.With) and "annotate" in ast.unparse(statement.items[0])


def _swap_an_op(tree: ast.Module, chance: random.Random) -> None:
    calls = [
        each for each in ast.walk(tree) if isinstance(each, ast.Call) and len(each.args) == 1 and not each.keywords
    ]
    unary = [each for each in calls if ast.unparse(each.func).removeprefix("torch.") in _UNARY[:8]]
    for call in chance.sample(unary, min(1, len(unary))):
        name = chance.choice(_UNARY)
        call.func = ast.parse("torch.nn.functional.dropout" if name == "dropout" else f"torch.{name}", mode="eval").body


def _in_make_inputs(edit: Callable[[ast.Call, random.Random], None]) -> Callable[[ast.Module, random.Random], None]:
    def change(tree: ast.Module, chance: random.Random) -> None:
        seed = chance.random()  # all inputs change alike
        for function in (each for each in tree.body if getattr(each, "name", "") == "make_inputs"):
            for node in ast.walk(function):
                if isinstance(node, ast.Call) and re.fullmatch(r"torch\.randn?", ast.unparse(node.func)):
                    edit(node, random.Random(seed))

    return change


def _set_keyword(call: ast.Call, name: str, value: str) -> None:
    others = [each for each in call.keywords if each.arg != name]
    call.keywords = [*others, ast.keyword(name, ast.parse(value, mode="eval").body)]


def _change_settings(tree: ast.Module, chance: random.Random) -> None:
    has_some = any(isinstance(each, ast.Assign) and ast.unparse(each.targets[0]) == "SETTINGS" for each in tree.body)
    new = repr(chance.choice(_SETTINGS))
    tree.body += ast.parse(f"SETTINGS = {{**SETTINGS, **{new}}}" if has_some else f"SETTINGS = {new}").body


_CHANGES = [
    _mark_a_statement,
    _drop_a_mark,
    _swap_an_op,
    _change_settings,
    _in_make_inputs(lambda call, chance: _set_keyword(call, "requires_grad", chance.choice(["True", "False"]))),
    _in_make_inputs(
        lambda call, chance: _set_keyword(call, "dtype", chance.choice(["torch.float64", "torch.bfloat16"]))
    ),
]
