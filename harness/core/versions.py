"""The torch versions that this release supports."""

import re

OLDEST, NEWEST = (2, 11), (2, 16)


def release(torch_version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", torch_version)[:2])


def is_a_checkouts(torch_version: str) -> bool:
    return bool(re.search(r"\da\d|\.dev|\+git", torch_version))


def includes_the_fix(torch_version: str, fixed_in: str) -> bool:
    """A fix that was recorded from a checkout is in no release that was out by then, whatever the checkout's number."""
    is_out_already = release(torch_version) <= NEWEST and not is_a_checkouts(torch_version)
    return release(torch_version) >= release(fixed_in) and not (is_a_checkouts(fixed_in) and is_out_already)


def notes_on(torch_version: str) -> list[str]:
    if release(torch_version) <= NEWEST:
        return []
    return [f"torch {torch_version} is newer than {NEWEST[0]}.{NEWEST[1]}, the newest that this release was tested on."]
