"""A finding as one Python file that needs only torch, and as Markdown for an issue."""

import ast
import platform
import re
from pathlib import Path

import jinja2

from harness.records import Finding, Marks, Verdict
from harness.settings import CASE_FORMAT, COMPILE_KEY, Settings
from harness.triage.blame import DEATHS

DRIVER_START = "\n\ndef reproduce():\n"
_PARTITIONERS = {
    "default": "torch._functorch.partitioners:default_partition",
    "min_cut": "torch._functorch.partitioners:min_cut_rematerialization_partition",
}
_STANDARD_MODULES = ("contextlib", "copy", "functools", "gc", "importlib", "itertools", "pkgutil", "sys", "weakref")
_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    trim_blocks=True,
    keep_trailing_newline=True,
)
_templates.filters["repr"] = repr


def repro_source(case: str, finding: Finding, verdict: Verdict, folder: Path | None = None) -> str:
    """The case, then a driver for this finding. `folder` holds the sibling files that the case imports."""
    settings, details = verdict.settings, finding.details
    marks: Marks = details.get("marks") or {}
    keys = sorted({COMPILE_KEY, *marks, *re.findall(r"'(\w+)': ", finding.seen if finding.check == "marks" else "")})
    op = details.get("op") if finding.kind in ("wrong", "merged") else None
    alike = [
        each
        for graph in verdict.graphs
        for each in graph.ops
        if each.kind in ("tensor", "item", "size")
        and op in (None, each.target)
        and {key: each.marks[key] for key in keys if key in each.marks} == marks
    ]
    driver = _templates.get_template("repro.py.jinja").render(
        settings=settings,
        check=finding.check,
        kind=finding.kind,
        details=details,
        headline=" ".join(f"{finding.check}: {finding.message}".split()),
        uses_pass=finding.depth != "trace",
        stand_in=finding.depth == "partition",
        partitioner=_PARTITIONERS.get(settings.partitioner, settings.partitioner),
        imports=_import_line,
        calls=details.get("call", 0) + 1 if finding.kind not in DEATHS else 3,
        has_state="has state" in verdict.traits or (finding.kind in DEATHS and "Module" in case),
        training="training" in verdict.traits or (finding.kind in DEATHS and "requires_grad" in case),
        outputs=verdict.outputs,
        grows="called with a longer size" in verdict.traits,
        literal=_literal,
        keys=keys,
        op=op,
        marks="{" + ", ".join(f"{key!r}: {_literal(value)}" for key, value in marks.items()) + "}",
        count=0 if finding.kind == "nothing compiled" else len(alike),
        regions=verdict.count(),
        deaths=DEATHS,
        patience=int(details.get("seconds", 30) * (10 if finding.depth == "inductor" else 1) + 15),
    )
    body = driver.partition("\nif __name__")[0]
    modules = ", ".join(name for name in _STANDARD_MODULES if re.search(rf"(?<![\w.]){name}\.", body))
    driver = driver.replace("    import STANDARD_MODULES\n", f"    import {modules}\n" if modules else "", 1)
    driver = driver.replace("return VERDICT", f"return {'bool(holds)' if ' holds = ' in body else 'expected == got'}")
    if not re.search(r"^import torch$", case, re.MULTILINE):
        driver = driver.replace("\n    from torch.utils", "\n    import torch\n    from torch.utils", 1)
    return f"{_with_settings(without_driver(case), settings, folder)}\n\n{driver.lstrip()}"


def without_driver(source: str) -> str:
    return source.partition(DRIVER_START)[0].rstrip() + "\n"


def _with_settings(case: str, settings: Settings, folder: Path | None) -> str:
    """Flags become settings, so that the file is a case for the same finding."""
    tree = ast.parse(case)
    wanted = {key: getattr(settings, key) for key in ("entry", "partitioner", "marking", "dynamic", "config")}
    wanted = {key: value for key, value in wanted.items() if value != getattr(Settings(), key)}
    written: object = {}
    for node in tree.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "SETTINGS":
            written = _literal(ast.unparse(node.value), parsed=True)
    if written not in (wanted, {**wanted, "format": CASE_FORMAT}):
        case += f"\n\nSETTINGS = {wanted!r}\n"
    # The file is written as UTF-8, whatever the case was.
    case = re.sub(r"\A((?:#.*\n)?#.*coding[:=]\s*)[-\w.]+", r"\1utf-8", case)
    imported = {name.partition(".")[0] for node in ast.walk(tree) for name in _imported_by(node)}
    if folder and any((folder / f"{name}.py").exists() or (folder / name).is_dir() for name in imported):
        futures = [node.end_lineno or 0 for node in tree.body if _imported_by(node) == ["__future__"]]
        lines = case.splitlines(keepends=True)
        lines.insert(max(futures, default=0), f"import sys; sys.path.append({str(folder)!r})  # for sibling files\n")
        case = "".join(lines)
    return case


def _imported_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [each.name for each in node.names]
    return [node.module or ""] if isinstance(node, ast.ImportFrom) else []


def _literal(text: str, parsed: bool = False) -> object:
    """Text that is not a plain literal stays text, and never becomes code."""
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        value = text
    return value if parsed else repr(value)


def _import_line(name: str, alias: str) -> str:
    module, _, attribute = name.rpartition(":")
    if attribute.isidentifier() and all(part.isidentifier() for part in module.split(".")):
        return f"from {module} import {attribute} as {alias}"
    return f"{alias} = pkgutil.resolve_name({name!r})"


def issue_markdown(repro: str, finding: Finding, verdict: Verdict) -> str:
    return _templates.get_template("issue.md.jinja").render(
        finding=finding,
        verdict=verdict,
        repro=repro,
        fenced=_fenced,
        python=platform.python_version(),
        system=f"{platform.system()} {platform.machine()}",
    )


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
