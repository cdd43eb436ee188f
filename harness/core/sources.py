"""Python files: which others they import, and whether they have changed."""

import ast
import functools
import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any


def as_utf_8(source: str) -> str:
    """For a file that is written as UTF-8, whatever it was read as."""
    return re.sub(r"\A((?:[ \t]*(?:#.*)?\n)?[ \t]*#.*?coding[:=][ \t]*)[-\w.]+", r"\1utf-8", source)


def constant_in(source: str | bytes, name: str) -> Any:
    """The literal that a case assigns to this name, read without running it."""
    for node in ast.parse(source).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return ast.literal_eval(node.value)
    return None


def imported_files(source: str | bytes, folders: list[Path]) -> list[Path]:
    """Those in these folders that it imports anywhere, directly or through each other. A package counts whole."""
    files_by_package: dict[str, list[Path]] = {}
    pending = [source]
    while pending:
        for name in _packages_imported_by(pending.pop()):
            if name not in files_by_package:
                files_by_package[name] = _files_of(name, folders)
                pending += [path.read_bytes() for path in files_by_package[name]]
    return [path for files in files_by_package.values() for path in files]


def _packages_imported_by(source: str | bytes) -> Iterator[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return  # importing it says what is wrong
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (each.name.partition(".")[0] for each in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _files_of(package: str, folders: list[Path]) -> list[Path]:
    for folder in folders:
        if (folder / f"{package}.py").is_file():
            return [folder / f"{package}.py"]
        if files := sorted((folder / package).rglob("*.py")):
            return files
    return []


def digest_of(files: Iterable[Path]) -> str:
    """Of their contents alone, so that it is the same wherever they lie."""
    each = sorted(hashlib.sha256(path.read_bytes()).digest() for path in files)
    return hashlib.sha256(b"".join(each)).hexdigest()[:16]


@functools.cache
def digest_of_the_harness() -> str:
    """Every commit has the same version number."""
    root = Path(__file__).parents[1]
    return digest_of(path for suffix in ("py", "toml", "json") for path in root.rglob(f"*.{suffix}"))
