"""The folder that `--out` names. A file there is replaced only if we wrote it, and nobody has edited it since."""

import hashlib
import itertools
from dataclasses import dataclass, field
from pathlib import Path

from harness.core.files import require_writable, write_file
from harness.core.stored import read_record, write_record

LEDGER, FORMAT = ".regional-harness.json", 1


@dataclass
class Ledger:
    digests: dict[str, str] = field(default_factory=dict)  # of each file as it was written, by its path in the folder


class OutFolder:
    def __init__(self, path: Path) -> None:
        require_writable(path)
        self.path = path
        self._ledger = Ledger()
        if (path / LEDGER).exists():
            self._ledger = read_record(path / LEDGER, FORMAT, Ledger, "our list of files", " Choose another --out.")

    def write(self, name: str, text: str) -> Path:
        """Under that name or, if it is somebody's, beside it: `report.2.html`. Returns the path."""
        wanted = self.path / name
        beside = (wanted.with_suffix(f".{number}{wanted.suffix}") for number in itertools.count(2))
        path = next(each for each in itertools.chain([wanted], beside) if self._is_free(each))
        write_file(path, text)
        self._ledger.digests[self._key(path)] = _digest(path)
        write_record(self.path / LEDGER, FORMAT, self._ledger)
        return path

    def remove_ours_in(self, name: str) -> None:
        folder = self.path / name
        for path in filter(self._is_free, list(folder.iterdir())):
            path.unlink()
        if not any(folder.iterdir()):
            folder.rmdir()

    def _is_free(self, path: Path) -> bool:
        if path.is_symlink() or not path.is_file():
            return not (path.is_symlink() or path.exists())
        return self._ledger.digests.get(self._key(path)) == _digest(path)

    def _key(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
