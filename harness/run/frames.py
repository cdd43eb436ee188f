"""Telling the user's code from torch's, Python's and ours."""

import functools
import os
import re
import sysconfig
import traceback

import torch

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


def user_line(error: BaseException) -> str:
    frames = [each for each in traceback.extract_tb(error.__traceback__) if is_users(each.filename)]
    return f" (at {os.path.basename(frames[-1].filename)}:{frames[-1].lineno})" if frames else ""
