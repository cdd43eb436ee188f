"""Python files: which others they import, and whether they have changed."""

import ast
import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path


def as_utf_8(source: str) -> str:
    """For a file that is written as UTF-8, whatever it was read as."""
    return re.sub(r"\A((?:[ \t]*(?:#.*)?\n)?[ \t]*#.*?coding[:=][ \t]*)[-\w.]+", r"\1utf-8", source)


def imported_files(source: str | bytes, folders: list[Path]) -> list[Path]:
    """Those in these folders that it imports anywhere, directly or through each other. A package counts whole."""
    found: dict[Path, None] = {}
    pending = [source]
    while pending:
        for name in _packages_imported_by(pending.pop()):
            new = [path for path in _files_of(name, folders) if path not in found]
            found.update(dict.fromkeys(new))
            pending += [path.read_bytes() for path in new]
    return list(found)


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
