"""Dataclasses as JSON files, each with the number of its format."""

import dataclasses
import enum
import json
from pathlib import Path
from typing import Any, TypeVar

import dacite

from harness.core.errors import UsageError
from harness.core.files import write_file

T = TypeVar("T")


def write_record(path: Path, version: int, record: Any) -> None:
    def plain(value: Any) -> Any:
        return sorted(value) if isinstance(value, set) else repr(value)

    write_file(path, json.dumps({"format": version, **dataclasses.asdict(record)}, default=plain))


def read_record(path: Path, version: int, kind: type[T], what: str, advice: str) -> T:
    try:
        data = json.loads(path.read_text(encoding="utf-8-sig"))
        if (found := data.pop("format")) != version:
            raise UsageError(f"{path} has format {found}; this release reads {version}.")
        return dacite.from_dict(kind, data, dacite.Config(cast=[enum.Enum, tuple, set], strict=True))
    except (OSError, ValueError, KeyError, TypeError, AttributeError, dacite.DaciteError) as error:
        raise UsageError(f"{path} is not {what} ({error}).{advice}") from None
