"""A campaign's folder. Every file is replaced whole, so a kill or a full disk loses nothing that was written."""

import fcntl
import os
from pathlib import Path
from typing import TypeVar

from harness.core.campaigns import Group, Progress
from harness.core.errors import UsageError
from harness.core.files import require_writable
from harness.core.findings import Finding, Raised, WrongValue
from harness.core.stored import read_record, write_record
from harness.repro.folder import write_repro

FORMAT = 1
T = TypeVar("T")


class Store:
    def __init__(self, folder: Path) -> None:
        require_writable(folder)
        self.folder = folder.resolve()
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise UsageError(f"Another campaign is writing to {folder}.") from None

    def close(self) -> None:
        os.close(self._lock)

    def load(self) -> tuple[Progress | None, list[Group]]:
        if not (self.folder / "campaign.json").exists():
            return None, []
        progress = _read(self.folder / "campaign.json", Progress)
        groups = [_read(path, Group) for path in self.folder.glob("findings/*/finding.json")]
        for group in groups:
            _type_details(group.finding)
            group.count = progress.counts.get(group.name, 0)
            if group.finding.repro:  # the folder may have been moved
                group.finding.repro = str(self.folder / "findings" / group.name / "repro.py")
        return progress, sorted(groups, key=lambda each: (each.program, each.name))

    def save_progress(self, progress: Progress, groups: list[Group]) -> None:
        progress.counts = {group.name: group.count for group in groups}
        write_record(self.folder / "campaign.json", FORMAT, progress)

    def save_group(self, group: Group) -> None:
        folder = self.folder / "findings" / group.name
        write_repro(folder, group.source, group.finding, group.verdict)
        write_record(folder / "finding.json", FORMAT, group)

    def drop_group(self, group: Group) -> None:
        folder = self.folder / "findings" / group.name
        for name in ("finding.json", "repro.py", "issue.md"):
            (folder / name).unlink(missing_ok=True)
        if not any(folder.iterdir()):
            folder.rmdir()


def _read(path: Path, kind: type[T]) -> T:
    return read_record(path, FORMAT, kind, "a campaign file", " Choose another --out.")


def _type_details(finding: Finding) -> None:
    """The first release kept in `details` what now has fields of its own."""
    details = finding.details
    finding.line = finding.line or details.get("line", "")
    finding.first_region = finding.first_region or details.get("first", "")
    if "traceback" in details and not finding.raised:
        finding.raised = Raised(details["traceback"], details.get("where", ""), details.get("call", 0))
    if "name" in details and not (finding.value or finding.probe):
        index = tuple(details["index"]) if "index" in details else None
        finding.value = WrongValue(details["name"], details.get("call", 0), index, details.get("allowed", 0.0))
