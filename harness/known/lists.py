"""All that is known in a project: torch's bugs, and what its pyproject.toml adds."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError, nearest
from harness.core.files import read_toml
from harness.core.validation import load
from harness.known.bug import Bug, torchs_bugs
from harness.known.own import KnownFinding, own_entry
from harness.known.spelling import names_that_never_match

FORMAT = 1


@dataclass(frozen=True)
class Known:
    """With no arguments, nothing is."""

    bugs: tuple[Bug, ...] = ()
    own: tuple[KnownFinding, ...] = ()
    allowed: tuple[str, ...] = ()  # torch's bugs that the user accepts in their own models


@dataclass(frozen=True)
class _Table:
    format: int = FORMAT
    known: list[Any] = field(default_factory=list)
    allow: list[str] = field(default_factory=list)


def builtin() -> Known:
    return Known(tuple(torchs_bugs().values()))


def everything(folder: Path | None = None) -> Known:
    """With those of the nearest pyproject.toml."""
    folder = folder or Path.cwd()
    candidates = (each / "pyproject.toml" for each in (folder, *folder.parents))
    path = next(filter(Path.is_file, candidates), None)
    return _with_those_of(read_toml(path).get("tool", {}).get("regional-harness", {}), path) if path else builtin()


def _with_those_of(table: Mapping[str, Any], path: Path) -> Known:
    where, own = str(path), []
    try:
        written = load(_Table, table, "key")
        if written.format != FORMAT:
            raise UsageError(f"It has known findings of format {written.format}; this release reads {FORMAT}.")
        for name in written.allow:
            if name not in torchs_bugs():
                raise UsageError(
                    f"`allow` names {name!r}, which is none of torch's bugs.{nearest(name, torchs_bugs())}"
                )
        for entry in written.known:
            where = f"{path}, known finding {entry.get('name', '') if isinstance(entry, dict) else entry!r}"
            own.append(own_entry(entry))
            for matcher in own[-1].match:
                for problem in names_that_never_match(matcher.checks, matcher.kinds, matcher.depth, matcher.traits):
                    warnings.warn(f"{where}: {problem}", stacklevel=3)
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None
    return Known(builtin().bugs, tuple(own), tuple(written.allow))
