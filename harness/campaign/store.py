"""A campaign's folder. Every file is replaced whole, so a kill or a full disk loses nothing that was written."""

import fcntl
import os
from pathlib import Path
from typing import TypeVar

from harness.core.campaigns import Group, Progress
from harness.core.errors import UsageError
from harness.core.migrations import bring_up_to_date
from harness.core.output import OutFolder
from harness.core.stored import read_record, write_record
from harness.repro.folder import write_repro

FORMAT = 1
_ADVICE = " Put it back, or choose another --out."
T = TypeVar("T")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.out = OutFolder(folder)
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise UsageError(f"Another campaign is writing to {folder}.") from None

    def close(self) -> None:
        os.close(self._lock)

    def load(self) -> tuple[Progress | None, list[Group]]:
        stored = list(self.folder.glob("findings/*/finding.json"))
        if not (self.folder / "campaign.json").exists():
            if stored:
                raise UsageError(f"{self.out.path} holds a campaign's findings and no campaign.json.{_ADVICE}")
            return None, []
        progress, groups = _read(self.folder / "campaign.json", Progress), [_read(path, Group) for path in stored]
        for name in progress.counts.keys() - {group.name for group in groups}:
            if progress.counts[name]:
                raise UsageError(f"The campaign in {self.out.path} found {name}, whose folder is gone.{_ADVICE}")
        for group in groups:
            bring_up_to_date(group.finding)
            group.count = progress.counts.get(group.name, 0)
            if group.finding.repro:  # the folder may have been moved
                group.finding.repro = str(self.folder / "findings" / group.name / Path(group.finding.repro).name)
        return progress, sorted(groups, key=lambda each: (each.program, each.name))

    def save_progress(self, progress: Progress, groups: list[Group]) -> None:
        progress.counts = {group.name: group.count for group in groups}
        write_record(self.folder / "campaign.json", FORMAT, progress)

    def save_group(self, group: Group) -> None:
        write_repro(self.out, group.name, group.source, group.finding, group.verdict)
        write_record(self.folder / "findings" / group.name / "finding.json", FORMAT, group)

    def drop_group(self, group: Group) -> None:
        (self.folder / "findings" / group.name / "finding.json").unlink(missing_ok=True)
        self.out.remove_ours_in(f"findings/{group.name}")


def _read(path: Path, kind: type[T]) -> T:
    return read_record(path, FORMAT, kind, "a campaign file", " Choose another --out.")
