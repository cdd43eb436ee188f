"""Folders of cases that have failed before. A campaign twists them, and adds what it finds."""

import ast
import hashlib
from pathlib import Path

from harness.core.campaigns import Group
from harness.core.errors import UsageError
from harness.core.files import write_file
from harness.core.settings import Flags, Job
from harness.core.sources import as_utf_8, constant_in
from harness.known.lists import Known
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
        if _can_be_twisted(source):
            sources.append(without_driver(source))
    return sources


def of_known_bugs(known: Known, torch_version: str) -> list[str]:
    """Bugs sit next to bugs. The case of one that has no antidote would only show that bug again."""
    bugs = [each for each in known.bugs if each.antidote or not each.is_expected_in(torch_version)]
    cases = [path for each in bugs if not each.hangs_during for path in each.cases]
    sources = [Job.from_file(each, Flags()).source for each in cases]
    return [
        each
        for each in sources
        if _can_be_twisted(each) and not constant_in(each, "NEEDS_TORCH") and "triton" not in each
    ]


def _can_be_twisted(source: str) -> bool:
    """A thread that a case leaves behind would mark the ops of the programs after it."""
    return "def make_inputs" in source and "threading" not in source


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
