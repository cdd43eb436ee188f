"""What the commands share."""

import argparse
import json
import os
from typing import Any

from harness.core.errors import UsageError
from harness.core.text import plural
from harness.known import lists
from harness.known.lists import Known
from harness.report.junit import TestCase, write_junit
from harness.sandbox.sandbox import Limits


def limits_of(arguments: argparse.Namespace, usual: Limits | None = None) -> Limits:
    usual = usual or Limits.for_one_case()
    return Limits(arguments.timeout or usual.seconds, arguments.memory or usual.megabytes)


def known_findings(arguments: argparse.Namespace) -> Known:
    return Known() if arguments.no_known else lists.everything()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def junit(arguments: argparse.Namespace, cases: list[TestCase], errors: dict[str, str], **about: str | None) -> None:
    if arguments.junit:
        cases = [*cases, *(TestCase(name, "error", message) for name, message in errors.items())]
        write_junit(arguments.junit, arguments.command, cases, {key: value for key, value in about.items() if value})


def show(arguments: argparse.Namespace, text: str, data: dict[str, Any]) -> None:
    print(json.dumps(data, indent=2) if arguments.json else text)


def raise_for(errors: dict[str, str]) -> None:
    """Once the other cases have had their say. A cause that several share is given once."""
    by_cause = {message.removeprefix(f"{name}: "): message for name, message in reversed(errors.items())}
    if errors:
        more = len(errors) - len(by_cause)
        lines = "\n".join(reversed(by_cause.values()))
        raise UsageError(f"{lines} The same goes for {plural(more, 'more case')}." if more else lines)
