"""What the commands share."""

import argparse
import json
from typing import Any

import psutil

from harness.campaign.sandbox import Limits
from harness.triage import known


def limits_of(arguments: argparse.Namespace, megabytes: int | None = None) -> Limits:
    return Limits(arguments.timeout, arguments.memory or megabytes or psutil.virtual_memory().total >> 21)


def known_findings(arguments: argparse.Namespace) -> list[known.KnownFinding]:
    return [] if arguments.no_known else known.everything()


def show(arguments: argparse.Namespace, text: str, data: dict[str, Any]) -> None:
    print(json.dumps(data, indent=2) if arguments.json else text)
