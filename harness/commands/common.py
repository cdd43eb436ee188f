"""What the commands share."""

import argparse
import json
from typing import Any

from harness.sandbox.sandbox import Limits
from harness.triage import known


def limits_of(arguments: argparse.Namespace, usual: Limits | None = None) -> Limits:
    usual = usual or Limits.for_one_case()
    return Limits(arguments.timeout or usual.seconds, arguments.memory or usual.megabytes)


def known_findings(arguments: argparse.Namespace) -> list[known.KnownFinding]:
    return [] if arguments.no_known else known.everything()


def show(arguments: argparse.Namespace, text: str, data: dict[str, Any]) -> None:
    print(json.dumps(data, indent=2) if arguments.json else text)
