"""The one error that users see, and helpers for its text."""

import difflib
import errno
import os
from collections.abc import Iterable


class UsageError(Exception):
    """The call or the case is wrong, or the machine lacks something. The command exits with 2."""


class DeviceLost(BaseException):
    """Nothing more can run in this process. It is no Exception, so that nothing takes it for one case's error."""


def nearest(word: object, choices: Iterable[str]) -> str:
    """A sentence that suggests the closest choice, or nothing."""
    matches = difflib.get_close_matches(str(word), list(choices), n=1)
    return f" Did you mean {matches[0]!r}?" if matches else ""


def describe(error: BaseException) -> str:
    """An exception on one line."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return f"{type(error).__name__}: {' '.join(lines[:2])[:400]}" if lines else type(error).__name__


def refuse_a_full_disk(text: str) -> None:
    """`text` is an error's. The C++ compiler's failure to write comes as text alone."""
    for reason in map(os.strerror, (errno.ENOSPC, errno.EDQUOT)):
        if reason in text:
            raise UsageError(f"Cannot write to the temporary folder: {reason}. Free some, or set TMPDIR.") from None
