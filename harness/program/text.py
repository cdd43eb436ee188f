"""Case files that are written from a few lines, or edited as syntax trees."""

import ast
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from harness.program.render import imports_for

_MARK = 'MARK = {"compile_with_inductor": 0}'


def case_of(lines: str, inputs: Mapping[str, str], definition: str = "", settings: Any = None) -> str:
    """The lines go inside a mark, and the last is the expression to return. `inputs` has the source of each."""
    *statements, last = ast.parse(lines).body
    assert isinstance(last, ast.Expr)
    values = last.value.elts if isinstance(last.value, ast.Tuple) else [last.value]
    results = []
    for number, value in enumerate(values):
        results.append(value.id if isinstance(value, ast.Name) else f"r{number}")
        if not isinstance(value, ast.Name):
            statements += ast.parse(f"r{number} = {ast.unparse(value)}").body
    parts = [f"SETTINGS = {settings!r}" if settings else "", textwrap.dedent(definition)]
    parts += [f"def fn({', '.join(inputs)}):", "    with annotate(MARK):"]
    parts += [textwrap.indent(ast.unparse(each), " " * 8) for each in statements]
    parts += [f"    return {', '.join(results)}", "def make_inputs():"]
    parts += [f"    {name} = {source}" for name, source in inputs.items()]
    parts += [f"    return ({''.join(f'{name}, ' for name in inputs)})"]
    return source_of(ast.parse("\n".join(parts)))


def source_of(tree: ast.Module) -> str:
    """With the imports and the mark that its code names and lacks."""
    statements = [ast.unparse(each) for each in ast.fix_missing_locations(tree).body]
    text = "\n".join(statements)
    defined = _bound_in(tree)
    lacking = [line for line in imports_for(text) if line.split()[-1] not in defined]
    if re.search(r"\bMARK\b", text) and "MARK" not in defined:
        statements.insert(next(at for at, each in enumerate(tree.body) if not _is_a_heading(each)), _MARK)
    after_the_future = max((at + 1 for at, each in enumerate(statements) if "__future__" in each), default=0)
    statements[after_the_future:after_the_future] = lacking
    spaced = (f"\n\n{each}\n\n" if each.startswith(("def ", "class ", "@")) else each for each in statements)
    return re.sub(r"\n{4,}", "\n\n\n", "\n".join(spaced)).rstrip() + "\n"


def _is_a_heading(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _bound_in(tree: ast.Module) -> set[str]:
    names = {each.asname or each.name.partition(".")[0] for each in ast.walk(tree) if isinstance(each, ast.alias)}
    names |= {each.name for each in tree.body if isinstance(each, ast.FunctionDef | ast.ClassDef)}
    return names | {each.id for each in ast.walk(tree) if is_stored(each) and isinstance(each, ast.Name)}


def is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def function_named(tree: ast.Module, name: str) -> ast.FunctionDef:
    """Raises LookupError if there is none."""
    return [each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef) and each.name == name][-1]


def results_of(function: ast.FunctionDef) -> list[ast.expr]:
    last = function.body[-1]
    if not (isinstance(last, ast.Return) and last.value):
        raise LookupError("It does not end in `return`.")
    return list(last.value.elts) if isinstance(last.value, ast.Tuple) else [last.value]


def add_results(function: ast.FunctionDef, more: Sequence[ast.expr]) -> None:
    function.body[-1] = ast.Return(ast.Tuple([*results_of(function), *more]))


def joined(sources: Sequence[str]) -> str:
    """One case that does all that these do, which are as `case_of` writes them and have no definition."""
    whole = ast.parse(sources[0])
    for suffix, source in zip("bcdefghijk", sources[1:]):
        tree = ast.parse(source)
        for name in ("fn", "make_inputs"):
            ours, theirs = function_named(whole, name), function_named(tree, name)
            _rename_locals(theirs, suffix)
            ours.args.args += theirs.args.args
            ours.body[-1:-1] = theirs.body[:-1]
            add_results(ours, results_of(theirs))
    return source_of(whole)


def _rename_locals(function: ast.FunctionDef, suffix: str) -> None:
    parameters = [each for each in ast.walk(function) if isinstance(each, ast.arg)]
    names = [each for each in ast.walk(function) if isinstance(each, ast.Name)]
    local = {each.arg for each in parameters} | {each.id for each in names if is_stored(each)}
    for parameter in parameters:
        parameter.arg += f"_{suffix}"
    for name in names:
        if name.id in local:
            name.id += f"_{suffix}"
