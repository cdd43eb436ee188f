"""A finding as one Python file that needs only torch, or as a test method for torch's own suite."""

import ast
import itertools
import re
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path

import isort

from harness.core.errors import UsageError
from harness.core.findings import Finding, Verdict
from harness.core.settings import CASE_FORMAT, Settings
from harness.core.sources import as_utf_8, imported_files
from harness.repro.driver import Driver, indented, substitutes
from harness.repro.inline import Import, Inliner, imports_of

DRIVER_START = "\n\n# The program ends here. The rest shows the bug.\n"
_FIRST_RELEASES_DRIVER_START = "\n\ndef reproduce():\n"
# The driver's own variables, which an inlined function or an import must not be named like.
_RESERVED = (
    *("compiled_with", "compiled", "compiler", "draw_inputs", "modules", "partitioner", "state", "step"),
    *("earlier_passes", "the_pass", "tracer"),
)


@dataclass(frozen=True)
class _Parts:
    case: str
    imports: list[str]
    definitions: list[str]
    body: list[str]


def repro_source(case: str, finding: Finding, verdict: Verdict, folder: Path | None = None) -> str:
    """The case, then what this finding needs. `folder` holds the sibling files that the case imports."""
    verdict = replace(verdict, recipe=finding.recipe or verdict.recipe)
    case = _with_settings(without_driver(case), verdict.settings)
    if finding.probe is None or verdict.recipe is None:
        advice = "This finding has no test of its own. `regional-harness check` on this file shows it."
        return f'{case}{DRIVER_START}if __name__ == "__main__":\n    raise SystemExit({advice!r})\n'
    parts = _parts(case, finding, verdict)
    reproduce = "\n".join(["def reproduce():", *indented(parts.body)])
    main = 'if __name__ == "__main__":\n    reproduce()\n'
    program = _finding_siblings(_with_imports(parts.case, parts.imports), folder)
    return program + DRIVER_START + "\n\n" + "\n\n\n".join([*parts.definitions, reproduce, main])


def torch_test(name: str, case: str, finding: Finding, verdict: Verdict) -> str:
    """For a TestCase in test/dynamo/test_regional_inductor.py. It needs nothing from that file."""
    verdict = replace(verdict, recipe=finding.recipe or verdict.recipe)
    if finding.probe is None or verdict.recipe is None:
        raise UsageError(f"The finding of the rule `{finding.check}` has no test of its own.")
    parts = _parts(_with_settings(without_driver(case), verdict.settings), finding, verdict)
    program = _with_imports(parts.case, parts.imports)
    blocks = [program.strip(), *parts.definitions, "\n".join(parts.body)]
    lines = _outside_strings("\n\n".join(blocks))
    body: list[str] = []
    for line, is_code in lines:
        is_a_spare_blank = not line and (not body or not body[-1])
        if not (is_code and (is_a_spare_blank or line == "import torch")):
            body.append(" " * 8 + line if is_code and line else line)
    return "\n".join([f"    def test_{name}(self):", *body, ""])


def _outside_strings(source: str) -> list[tuple[str, bool]]:
    """Each line, and whether it starts outside any string. Indenting another would change that string."""
    strings = [each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.Constant | ast.JoinedStr)]
    inside = {number for each in strings for number in range(each.lineno + 1, (each.end_lineno or 0) + 1)}
    return [(line, number not in inside) for number, line in enumerate(source.split("\n"), 1)]


def _parts(case: str, finding: Finding, verdict: Verdict) -> _Parts:
    assert finding.probe and verdict.recipe
    tree = ast.parse(case)
    imported: dict[str, Import] = {}
    for statement in tree.body:
        imported.update(imports_of(statement))
    usable = {name: each for name, each in imported.items() if each.attribute or "." not in each.module}
    if "torch" in imported:
        usable["torch"] = Import("torch")
    inliner = Inliner({*_global_names(tree), *imported, *_RESERVED}, usable, substitutes(finding.probe, verdict.recipe))
    if verdict.recipe.state != "none" and ".manual_seed(0)\n" not in case:
        case = _after_imports(case, f"\n{inliner.use('torch:')}.manual_seed(0)\n")
    if verdict.settings.device != "cpu" and ".set_default_device(" not in case:  # for its weights too
        case = _after_imports(case, f"\n{inliner.use('torch:')}.set_default_device({verdict.settings.device!r})\n")
    if verdict.settings.ranks and "fork_into_ranks(" not in case:
        fork = inliner.use("harness.repro.training:fork_into_ranks")
        start = "\n\n\n".join(["", *inliner.definitions, f"{fork}({verdict.settings.ranks})\n"])
        case = _after_imports(case, start[1:])
        inliner.definitions.clear()
    driver = Driver(finding, verdict.recipe, verdict.settings, inliner)
    body = driver.lines({each.module.partition(".")[0] for each in imported.values()})
    comment = [f"# {line}" for line in textwrap.wrap(" ".join(f"Bug: {finding.title}".split()), 110)]
    return _Parts(case, inliner.imports, inliner.definitions, [*comment, *body])


def _global_names(tree: ast.Module) -> set[str]:
    names = set()
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names.add(statement.name)
        else:
            stored = (each for each in ast.walk(statement) if isinstance(each, ast.Name))
            names.update(each.id for each in stored if isinstance(each.ctx, ast.Store))
    return names


def without_driver(source: str) -> str:
    """The case in a repro, without the imports that only the driver needed."""
    start = DRIVER_START if DRIVER_START in source else _FIRST_RELEASES_DRIVER_START
    case, _, driver = source.partition(start)
    if start != DRIVER_START:
        is_the_users_own = "def make_inputs" in driver or "def fn" in driver
        return (source if is_the_users_own else case).rstrip() + "\n"
    lines = case.splitlines(keepends=True)
    tree = ast.parse(case)
    needed = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)}
    for statement in reversed(tree.body):
        names = imports_of(statement)
        if names and all(name not in needed and re.search(rf"\b{name}\b", driver) for name in names):
            del lines[statement.lineno - 1 : statement.end_lineno]
    return "".join(lines).strip("\n") + "\n"


def _leading_imports(case: str) -> tuple[int, int]:
    """As a range of lines. It is empty, but in the right place, if the case begins with none."""
    tree = ast.parse(case)
    statements = tree.body[1:] if ast.get_docstring(tree) is not None else tree.body
    first = statements[0]
    start = end = min(each.lineno for each in (first, *getattr(first, "decorator_list", ()))) - 1
    for statement, following in itertools.pairwise(statements):
        if not imports_of(statement) or following.lineno == statement.end_lineno:
            break
        end = statement.end_lineno or end
    return start, end


def _after_imports(case: str, text: str) -> str:
    lines, (_, end) = case.splitlines(keepends=True), _leading_imports(case)
    return "".join([*lines[:end], text, *lines[end:]])


def _with_imports(case: str, imports: list[str]) -> str:
    lines, (start, end) = case.splitlines(keepends=True), _leading_imports(case)
    block = "".join([*lines[start:end], *(f"{each}\n" for each in imports)])
    config = isort.Config(profile="black", line_length=120, src_paths=(), default_section="THIRDPARTY")
    rest = "".join(lines[end:]).lstrip("\n")
    gap = "\n\n" if re.match(r"(#.*\n)*(def |class |@)", rest) else "\n"
    return "".join([*lines[:start], isort.code(block, config=config), gap, rest]).lstrip("\n")


def _with_settings(case: str, settings: Settings) -> str:
    """Flags become settings, so that the file is a case for the same finding."""
    keys = ("entry", "partitioner", "marking", "dynamic", "config", "ranks", "kernels")
    wanted = {key: getattr(settings, key) for key in keys}
    wanted = {key: value for key, value in wanted.items() if value != getattr(Settings(), key)}
    written: object = {}
    for node in ast.parse(case).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "SETTINGS":
            written = _value_of(node.value)
    if written is None:  # it holds more than literals, so only what the flags changed is written
        flags = {key: value for key, value in wanted.items() if key != "config"}
        case += f"\n\nSETTINGS = {{**SETTINGS, **{flags!r}}}\n"
    elif written not in (wanted, {**wanted, "format": CASE_FORMAT}):
        case += f"\n\nSETTINGS = {wanted!r}\n"
    return as_utf_8(case)


def _value_of(expression: ast.expr) -> object:
    try:
        return ast.literal_eval(expression)
    except ValueError:
        return None


def _finding_siblings(case: str, folder: Path | None) -> str:
    if not (folder and imported_files(case, [folder])):
        return case
    tree = ast.parse(case)
    futures = [each.end_lineno or 0 for each in tree.body if getattr(each, "module", "") == "__future__"]
    lines = case.splitlines(keepends=True)
    at = max(futures, default=_leading_imports(case)[0])
    lines.insert(at, f"import sys\n\nsys.path.append({str(folder)!r})  # for sibling files\n\n")
    return "".join(lines)


def without_the_way_to_siblings(case: str) -> tuple[str, Path | None]:
    """Also returns the folder that it led to, if a repro's case has it."""
    found = re.search(r"^import sys\n\nsys\.path\.append\((.*)\)  # for sibling files\n\n", case, re.MULTILINE)
    if not found:
        return case, None
    rest = case[: found.start()] + case[found.end() :]
    return rest, Path(ast.literal_eval(found[1]))
