"""The torch versions that this release supports."""

import re

OLDEST, NEWEST = (2, 11), (2, 16)


def release(torch_version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", torch_version)[:2])


def notes_on(torch_version: str) -> list[str]:
    if release(torch_version) <= NEWEST:
        return []
    return [f"torch {torch_version} is newer than {NEWEST[0]}.{NEWEST[1]}, the newest that this release was tested on."]
