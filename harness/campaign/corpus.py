"""Folders of cases that have failed before. A campaign mutates them, and adds what it finds."""

import ast
import hashlib
from pathlib import Path

from harness.core.campaigns import Group
from harness.core.errors import UsageError
from harness.core.files import write_file
from harness.core.settings import Flags, Job
from harness.core.sources import as_utf_8
from harness.repro.script import without_driver


def read(folders: list[Path]) -> list[str]:
    """The first folder need not exist yet. A file with no `make_inputs` is no case, and is passed over."""
    for folder in folders[1:]:
        if not folder.is_dir():
            raise UsageError(f"--corpus {folder} is not a folder.")
    sources = []
    for path in (path for folder in folders for path in _files_in(folder)):
        source = Job.from_file(path, Flags()).source
        try:
            ast.parse(source)
        except (SyntaxError, ValueError) as error:
            raise UsageError(f"{path} in the corpus is not Python: {error}.") from None
        # A thread that a case leaves behind would mark the ops of the programs after it.
        if "def make_inputs" in source and "threading" not in source:
            sources.append(without_driver(source))
    return sources


def _files_in(folder: Path) -> list[Path]:
    """Cases may be sorted into folders of it. One that hangs would cost a time limit for each variation."""
    below = [path for path in folder.glob("*/*.py") if path.parent.name != "hangs"]
    return sorted([*folder.glob("*.py"), *below])


def add(folder: Path, groups: list[Group]) -> None:
    for group in groups:
        if group.repeats:
            digest = hashlib.sha256(group.source.encode()).hexdigest()[:12]
            path = folder / f"{group.finding.check}_{digest}.py"
            if not path.exists():
                write_file(path, as_utf_8(group.source))
