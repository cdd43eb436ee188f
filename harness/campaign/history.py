"""What earlier campaigns found, so that a later one fails only for news. The folder is a corpus too."""

import hashlib
from dataclasses import replace
from pathlib import Path

from harness.campaign.store import FORMAT
from harness.core.campaigns import Group
from harness.core.stored import read_record, write_record


def groups_in(folder: Path) -> list[Group]:
    """As a campaign starts with them."""
    advice = " Delete it, and that finding will be news again."
    paths = sorted(folder.glob("groups/*.json"))
    groups = [read_record(path, FORMAT, Group, "a group of an earlier campaign", advice) for path in paths]
    return [
        replace(each, name=f"earlier-{path.stem}", program=-1, count=0, is_from_history=True)
        for path, each in zip(paths, groups)
    ]


def add(folder: Path, groups: list[Group]) -> None:
    """One that was not shrunk would take in no later finding, so it is left out."""
    for group in groups:
        if group.shrunk:
            digest = hashlib.sha256(group.source.encode()).hexdigest()[:12]
            write_record(folder / "groups" / f"{group.finding.check}-{digest}.json", FORMAT, group)
