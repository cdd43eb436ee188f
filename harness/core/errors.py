"""The one error that users see."""

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """The call or the case is wrong, or the machine lacks something. The command exits with 2."""


def nearest(word: object, choices: Iterable[str]) -> str:
    """A sentence that suggests the closest choice, or nothing."""
    matches = difflib.get_close_matches(str(word), list(choices), n=1)
    return f" Did you mean {matches[0]!r}?" if matches else ""


def describe(error: BaseException) -> str:
    """An exception on one line."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return f"{type(error).__name__}: {' '.join(lines[:2])[:400]}" if lines else type(error).__name__
