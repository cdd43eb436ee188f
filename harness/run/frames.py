"""Telling the user's code from torch's, Python's and ours."""

import functools
import os
import re
import sysconfig
import traceback
from collections.abc import Iterator
from types import FrameType

import torch

Site = tuple[tuple[str, int], ...]  # the user's files and lines that are on a stack, from the outermost
_NOT_THE_USERS = (
    os.path.dirname(torch.__file__) + os.sep,
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    "<",
)


@functools.cache
def is_users(filename: str) -> bool:
    if re.search(r"/known/bugs/\w+/case\w*\.py$", filename):
        return True
    standard = filename.startswith(sysconfig.get_path("stdlib")) and not is_installed(filename)
    return not (standard or filename.startswith(_NOT_THE_USERS)) or filename in ("<stdin>", "<string>")


def is_installed(filename: str) -> bool:
    return "-packages" in filename


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    """Outwards from this frame."""
    while frame:
        yield frame
        frame = frame.f_back


def user_line(error: BaseException) -> str:
    frames = [each for each in traceback.extract_tb(error.__traceback__) if is_users(each.filename)]
    return f" (at {os.path.basename(frames[-1].filename)}:{frames[-1].lineno})" if frames else ""
