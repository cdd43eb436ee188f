"""Writing files so that a kill or a full disk leaves the old one whole."""

import os
import shutil
import tempfile
from pathlib import Path

from harness.core.errors import UsageError


def write_file(path: Path, text: str) -> None:
    path = path.resolve()  # a link stays one
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(temporary, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    except OSError as error:
        if temporary.parent.is_dir():
            temporary.unlink(missing_ok=True)
        raise UsageError(f"Cannot write {path}: {error.strerror}. What was written before is intact.") from None


def require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UsageError(f"Cannot write to --out {folder}: {error.strerror}.") from None
