"""Shrinking a case file by statement. What is left of it stays as its author wrote it."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from harness.triage.shrink import stretches

_HARMLESS_MODULES = {"torch", "numpy", "math", "functools", "itertools", "operator", "contextlib", "dataclasses"}
_HARMLESS_MODULES |= {"collections", "typing", "random", "copy", "__future__"}
_REACHING_OUT = {"open", "exec", "eval", "__import__", "save", "savez", "savetxt", "tofile", "hub"}
_NEEDED = ("fn", "make_inputs", "SETTINGS")


def only_computes(source: str) -> bool:
    """Otherwise it needs more than torch, and leaving out a line could make another do harm."""
    for node in ast.walk(ast.parse(source)):
        modules = [each.name for each in node.names] if isinstance(node, ast.Import) else []
        modules += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
        if not _HARMLESS_MODULES.issuperset(each.partition(".")[0] for each in modules):
            return False
        if getattr(node, "id", getattr(node, "attr", "")) in _REACHING_OUT:
            return False
    return True


@dataclass(frozen=True)
class _Edit:
    """In lines from 1, and in bytes of UTF-8, as `ast` counts."""

    start: tuple[int, int]
    end: tuple[int, int]
    text: str = ""

    @staticmethod
    def of(node: ast.expr | ast.arg | ast.stmt, text: str) -> "_Edit":
        return _Edit((node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0), text)

    @staticmethod
    def deleting(statement: ast.stmt) -> "_Edit":
        first = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
        return _Edit((first, 0), ((statement.end_lineno or 0) + 1, 0))


class StatementShrinker:
    def __init__(self, source: str, still_fails: Callable[[str], bool]) -> None:
        self.best, self._still_fails = source.rstrip("\n") + "\n", still_fails
        self._tried = {self.best}

    def shrink(self) -> str:
        while True:
            before = self.best
            self._take_all(_fewer_results)
            self._attempt(*map(_Edit.deleting, _unread(self._tree)))
            self._delete_statements()
            for edits in (
                _bypasses,
                _plainer_expressions,
                _without_blocks,
                _without_a_wrapper,
                _fewer_inputs,
                _fewer_draws,
            ):
                self._take_all(edits)
            if self.best == before:
                return self.best

    @property
    def _tree(self) -> ast.Module:
        return ast.parse(self.best)

    def _attempt(self, *edits: _Edit) -> bool:
        lines = self.best.encode().split(b"\n")
        for edit in sorted(edits, key=lambda each: each.start, reverse=True):
            (first, left), (last, right) = edit.start, edit.end
            lines[first - 1 : last] = (lines[first - 1][:left] + edit.text.encode() + lines[last - 1][right:]).split(
                b"\n"
            )
        source = b"\n".join(lines).decode()
        if source in self._tried:
            return False
        self._tried.add(source)
        try:
            ast.parse(source)
        except SyntaxError:
            return False
        if fails := self._still_fails(source):
            self.best = source
        return fails

    def _delete_statements(self) -> None:
        """The last first, since they read what the earlier ones made."""

        def doomed(start: int, size: int) -> list[ast.stmt]:
            return _simple_statements(self._tree)[::-1][start : start + size]

        for start, size in stretches(lambda: len(_simple_statements(self._tree))):
            while doomed(start, size) and self._attempt(*map(_Edit.deleting, doomed(start, size))):
                pass

    def _take_all(self, versions: Callable[[ast.Module, str], Iterator[list[_Edit]]]) -> None:
        failed = 0
        while candidates := list(versions(self._tree, self.best))[failed:]:
            failed += not self._attempt(*candidates[0])


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Not those in a `while`, which might then never end."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, ast.While | ast.expr):
            yield from _statements(child)


def _functions(tree: ast.Module) -> list[ast.FunctionDef]:
    return [each for each in _statements(tree) if isinstance(each, ast.FunctionDef) and each.name != "make_inputs"]


def _in_functions(tree: ast.Module) -> list[ast.stmt]:
    return list(dict.fromkeys(each for function in _functions(tree) for each in _statements(function)))


def _simple_statements(tree: ast.Module) -> list[ast.stmt]:
    return [each for each in _in_functions(tree) if not (hasattr(each, "body") or isinstance(each, ast.Return))]


def _names(node: ast.AST, context: type[ast.expr_context] = ast.Load) -> list[ast.Name]:
    return [each for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, context)]


def _unread(tree: ast.Module) -> Iterator[ast.stmt]:
    read = {*_NEEDED, *(each.id for each in _names(tree))}
    for statement in tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            defined = [each.asname or each.name.partition(".")[0] for each in statement.names]
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            defined = [] if statement.decorator_list else [statement.name]
        else:
            defined = [each.id for each in _names(statement, ast.Store)] if isinstance(statement, ast.Assign) else []
        if defined and read.isdisjoint(defined):
            yield statement


def _text(source: str, node: ast.AST) -> str:
    return ast.get_source_segment(source, node) or ""


def _fewer_results(tree: ast.Module, source: str) -> Iterator[list[_Edit]]:
    for statement in _in_functions(tree):
        if isinstance(statement, ast.Return) and isinstance(value := statement.value, ast.Tuple | ast.List):
            others = ([each for each in value.elts if each is not one] for one in value.elts)
            for kept in filter(None, (*([each] for each in value.elts), *others)):
                yield [_Edit.of(value, ", ".join(_text(source, each) for each in kept))]


def _bypasses(tree: ast.Module, source: str) -> Iterator[list[_Edit]]:
    """Without `b = f(a)`, and with `a` wherever `b` is read after it."""
    for function in _functions(tree):
        local = {each.id for each in _names(function, ast.Store)} | {each.arg for each in function.args.args}
        for statement in _statements(function):
            if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name):
                later = [each for each in _names(function) if each.lineno > (statement.end_lineno or 0)]
                for read in dict.fromkeys(each.id for each in _names(statement.value) if each.id in local - {"self"}):
                    yield [_Edit.deleting(statement), *(_Edit.of(each, read) for each in later if each.id == target.id)]


def _plainer_expressions(tree: ast.Module, source: str) -> Iterator[list[_Edit]]:
    """One of its operands in the place of a call or an operator."""
    values = [each.value for each in _in_functions(tree) if isinstance(each, ast.Assign | ast.Return) and each.value]
    for node in (each for value in values for each in ast.walk(value) if isinstance(each, ast.expr)):
        if isinstance(node, ast.Call):
            operands = [*([node.func.value] if isinstance(node.func, ast.Attribute) else []), *node.args[:2]]
        else:
            operands = [node.left, node.right] if isinstance(node, ast.BinOp) else []
        for operand in filter(_may_be_a_tensor, operands):
            needs_brackets = isinstance(operand, ast.BinOp) and node not in values
            yield [_Edit.of(node, f"({_text(source, operand)})" if needs_brackets else _text(source, operand))]


def _may_be_a_tensor(node: ast.expr) -> bool:
    if isinstance(node, ast.Name):
        return node.id not in ("torch", "F", "self")
    return isinstance(node, ast.Call | ast.Subscript | ast.BinOp)


def _without_blocks(tree: ast.Module, source: str) -> Iterator[list[_Edit]]:
    """A block goes, or its body takes its place."""
    lines = source.split("\n")
    for block in _in_functions(tree):
        if isinstance(block, ast.With | ast.If | ast.For | ast.While | ast.FunctionDef):
            yield [_Edit.deleting(block)]
        if isinstance(block, ast.With | ast.If | ast.For) and block.body[0].lineno > block.lineno:
            indent = block.body[0].col_offset - block.col_offset
            body = lines[block.body[0].lineno - 1 : block.body[-1].end_lineno]
            moved_left = "".join(re.sub(rf"^\s{{{indent}}}", "", line) + "\n" for line in body)
            yield [replace(_Edit.deleting(block), text=moved_left)]


def _without_a_wrapper(tree: ast.Module, source: str) -> Iterator[list[_Edit]]:
    """A function that `fn` calls takes its place."""
    functions = {each.name: each for each in tree.body if isinstance(each, ast.FunctionDef)}
    for name in dict.fromkeys(each.id for each in _names(functions["fn"])) if "fn" in functions else ():
        if name in functions and name != "fn":
            line, start = functions[name].lineno, len("def ")
            yield [_Edit.deleting(functions["fn"]), _Edit((line, start), (line, start + len(name.encode())), "fn")]


def _fewer_inputs(tree: ast.Module, source: str) -> Iterator[list[_Edit]]:
    functions = {each.name: each for each in tree.body if isinstance(each, ast.FunctionDef)}
    if not functions.keys() >= {"fn", "make_inputs"}:
        return
    parameters, made = functions["fn"].args.args, getattr(functions["make_inputs"].body[-1], "value", None)
    if not (isinstance(made, ast.Tuple) and len(made.elts) == len(parameters) > 1):
        return
    read = {each.id for each in _names(functions["fn"])}
    unread = [each for each in parameters if each.arg not in read][: len(parameters) - 1]
    for dropped in filter(None, (unread, *([each] for each in unread))):
        kept = [(name, value) for name, value in zip(parameters, made.elts) if name not in dropped]
        names = ", ".join(each.arg for each, _ in kept)
        span = replace(_Edit.of(parameters[0], names), end=_Edit.of(parameters[-1], "").end)
        yield [span, _Edit.of(made, f"({', '.join(_text(source, each) for _, each in kept)},)")]


def _fewer_draws(tree: ast.Module, source: str) -> Iterator[list[_Edit]]:
    """What `make_inputs` makes and nothing reads: all of it, or one at a time if other values hide the finding."""
    for function in (each for each in tree.body if getattr(each, "name", "") == "make_inputs"):
        read = {each.id for each in _names(function)}
        assignments = [each for each in _statements(function) if isinstance(each, ast.Assign)]
        unread = [
            each for each in assignments if read.isdisjoint(name.id for name in _names(each.targets[0], ast.Store))
        ]
        yield from ([*map(_Edit.deleting, some)] for some in (unread, *([each] for each in unread)) if some)
