"""A campaign's folder. Every file is replaced whole, so a kill or a full disk loses nothing that was written."""

import dataclasses
import fcntl
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.files import require_writable, write_file
from harness.generate.programs import MAX_OPS
from harness.records import Finding, Graph, Op, Region, Request, Verdict
from harness.settings import Flags, Settings
from harness.triage.groups import Group
from harness.triage.repro import issue_markdown, repro_source

FORMAT = 1


@dataclass
class Progress:
    seed: int
    flags: Flags
    torch_version: str
    uses_known: bool = True
    max_ops: int = MAX_OPS
    programs: int = 0  # all before this index are done
    through_inductor: int = 0
    discarded: int = 0
    last_discard: str = ""
    regions: int = 0
    seconds: float = 0.0
    pairs: dict[str, int] = field(default_factory=dict)  # "first second": programs with both features
    counts: dict[str, int] = field(default_factory=dict)  # of each group


def write_repro(folder: Path, case: str, finding: Finding, verdict: Verdict, siblings: Path | None = None) -> None:
    repro = repro_source(case, finding, verdict, siblings)
    write_file(folder / "repro.py", repro)
    write_file(folder / "issue.md", issue_markdown(repro, finding, verdict))
    finding.repro = str((folder / "repro.py").resolve())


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
        progress = _read(
            self.folder / "campaign.json", lambda data: Progress(**{**data, "flags": Flags(**data["flags"])})
        )
        groups = [_read(path, _group) for path in self.folder.glob("findings/*/finding.json")]
        for group in groups:
            group.count = progress.counts.get(group.name, 0)
            if group.finding.repro:  # the folder may have been moved
                group.finding.repro = str(self.folder / "findings" / group.name / "repro.py")
        return progress, sorted(groups, key=lambda each: (each.program, each.name))

    def save_progress(self, progress: Progress, groups: list[Group]) -> None:
        progress.counts = {group.name: group.count for group in groups}
        _write(self.folder / "campaign.json", progress)

    def save_group(self, group: Group) -> None:
        folder = self.folder / "findings" / group.name
        write_repro(folder, group.source, group.finding, group.verdict)
        _write(folder / "finding.json", group)

    def drop_group(self, group: Group) -> None:
        folder = self.folder / "findings" / group.name
        for name in ("finding.json", "repro.py", "issue.md"):
            (folder / name).unlink(missing_ok=True)
        if not any(folder.iterdir()):
            folder.rmdir()


def _write(path: Path, record: Any) -> None:
    def plain(value: Any) -> Any:
        return sorted(value) if isinstance(value, set) else repr(value)

    write_file(path, json.dumps({"format": FORMAT, **dataclasses.asdict(record)}, default=plain))


def _read(path: Path, build: Any) -> Any:
    try:
        data = json.loads(path.read_text(encoding="utf-8"))
        if (version := data.pop("format")) != FORMAT:
            raise UsageError(f"{path} has format {version}; this release reads {FORMAT}.")
        return build(data)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is not a campaign file ({error}). Choose another --out.") from None


def _group(data: dict[str, Any]) -> Group:
    verdict = data["verdict"]
    verdict.update(
        settings=Settings(**verdict["settings"]),
        findings=[_finding(each) for each in verdict["findings"]],
        graphs=[_graph(each) for each in verdict["graphs"]],
    )
    return Group(**{**data, "finding": _finding(data["finding"]), "verdict": Verdict(**verdict)})


def _finding(data: dict[str, Any]) -> Finding:
    details = {key: tuple(value) if isinstance(value, list) else value for key, value in data["details"].items()}
    return Finding(**{**data, "ops": [tuple(each) for each in data["ops"]], "details": details})


def _graph(data: dict[str, Any]) -> Graph:
    def op(each: dict[str, Any]) -> Op:
        requests = {key: _request(each[key]) for key in ("request", "made_by")}
        return Op(**{**each, **requests, **{key: tuple(each[key]) for key in ("inputs", "reads", "writes")}})

    sets = {key: set(data[key]) for key in ("left_outside", "lines")}
    return Graph(**{**data, **sets, "ops": [*map(op, data["ops"])], "regions": [Region(**r) for r in data["regions"]]})


def _request(data: dict[str, Any] | None) -> Request | None:
    return Request(data["region_id"], tuple(map(tuple, data["configs"]))) if data else None
