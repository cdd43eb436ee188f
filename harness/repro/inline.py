"""Copying functions out of this package by source, with all that they use and nothing else.

It reads the files and imports none of them, so it needs no torch.
"""

import ast
import builtins
import copy
import functools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

Definition = ast.FunctionDef | ast.ClassDef | ast.Assign
_ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Import:
    module: str
    attribute: str = ""  # for `from module import attribute`

    @property
    def usual_name(self) -> str:
        return self.attribute or self.module.partition(".")[0]

    def statement(self, name: str) -> str:
        start = f"from {self.module} import {self.attribute}" if self.attribute else f"import {self.module}"
        return start if name == self.usual_name else f"{start} as {name}"


def imports_of(statement: ast.stmt) -> dict[str, Import]:
    """By the name that each binds."""
    if isinstance(statement, ast.Import):
        return {each.asname or Import(each.name).usual_name: Import(each.name) for each in statement.names}
    if isinstance(statement, ast.ImportFrom):
        return {each.asname or each.name: Import(statement.module or "", each.name) for each in statement.names}
    return {}


@dataclass(frozen=True)
class _Module:
    lines: list[str]
    definitions: dict[str, Definition]
    imports: dict[str, Import]


@functools.cache
def _read(module: str) -> _Module:
    source = _ROOT.joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
    found = _Module(source.splitlines(), {}, {})
    for statement in ast.parse(source).body:
        found.imports.update(imports_of(statement))
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            found.definitions[statement.name] = statement
        elif isinstance(statement, ast.Assign):
            found.definitions[ast.unparse(statement.targets[0])] = statement
    return found


def parameters_of(reference: str) -> list[str]:
    module, _, name = reference.partition(":")
    function = _read(module).definitions[name]
    assert isinstance(function, ast.FunctionDef)
    return [each.arg for each in function.args.args]


class Inliner:
    """`taken` are the file's own names, and `imported` those of them that it imports."""

    def __init__(self, taken: Collection[str], imported: Mapping[str, Import], instead: Mapping[str, str]) -> None:
        self.imports: list[str] = []
        self.definitions: list[str] = []
        self._taken = set(taken)
        self._instead = instead
        self._names = {each: name for name, each in imported.items()}

    def use(self, reference: str, alias: str = "") -> str:
        """Make MODULE:NAME available, and return what it is called in the file."""
        module, _, attribute = self._instead.get(reference, reference).partition(":")
        wanted = Import(module, attribute)
        if wanted not in self._names:
            self._names[wanted] = name = self.fresh(alias or wanted.usual_name)
            if module.partition(".")[0] == "harness":
                self.definitions.append(self._copied(module, attribute, name))
            else:
                self.imports.append(wanted.statement(name))
        return self._names[wanted]

    def fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _copied(self, module: str, original: str, name: str) -> str:
        source = _read(module)
        text = _without_annotations(source.lines, source.definitions[original])
        text = re.sub(rf"^(def |class |){original}\b", rf"\g<1>{name}", text, count=1, flags=re.MULTILINE)
        lines = text.splitlines()
        used = _global_names(ast.parse(text))
        new_names = [self._resolve(module, each.id) for each in used]
        for each, new in reversed(list(zip(used, new_names))):
            line = lines[each.lineno - 1]
            lines[each.lineno - 1] = line[: each.col_offset] + new + line[each.end_col_offset :]
        return "\n".join(lines)

    def _resolve(self, module: str, name: str) -> str:
        source = _read(module)
        if name in source.definitions:
            return self.use(f"{module}:{name}")
        if name in source.imports:
            imported = source.imports[name]
            if not imported.attribute and name == imported.usual_name:
                return self.use(f"{name}:")  # `import a.b` binds a
            return self.use(f"{imported.module}:{imported.attribute}", "" if name == imported.usual_name else name)
        if name in self._taken and hasattr(builtins, name):  # the case has a `filter` or an `input` of its own
            return self.use(f"builtins:{name}")
        return name


def _global_names(tree: ast.Module) -> list[ast.Name]:
    """In the order of the text. A name that the definition binds anywhere counts as its own everywhere."""
    nodes = list(ast.walk(tree))
    own = {each.arg for each in nodes if isinstance(each, ast.arg)}
    own |= {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    own |= {each.name for each in nodes if isinstance(each, ast.FunctionDef | ast.ClassDef) and each not in tree.body}
    used = [each for each in nodes if isinstance(each, ast.Name) and each.id not in own]
    return sorted(used, key=lambda each: (each.lineno, each.col_offset))


def _without_annotations(source: list[str], definition: Definition) -> str:
    """They would need imports and aliases that say nothing about the bug."""
    decorators = getattr(definition, "decorator_list", [])
    first = min(each.lineno for each in (definition, *decorators))
    lines = {number: source[number - 1] for number in range(first, (definition.end_lineno or first) + 1)}
    for node in ast.walk(definition):
        if isinstance(node, ast.AnnAssign):
            lines[node.lineno] = re.sub(r": .*? = ", " = ", lines[node.lineno], count=1)
        elif isinstance(node, ast.FunctionDef) and node.returns:
            arguments = copy.deepcopy(node.args)
            for each in ast.walk(arguments):
                if isinstance(each, ast.arg):
                    each.annotation = None
            for number in range(node.lineno + 1, (node.returns.end_lineno or 0) + 1):
                del lines[number]
            lines[node.lineno] = f"{' ' * node.col_offset}def {node.name}({ast.unparse(arguments)}):"
    return re.sub(r"  # type: ignore\S*", "", "\n".join(lines.values()))
