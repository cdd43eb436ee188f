"""What the commands share."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.findings import Finding, Verdict
from harness.core.output import OutFolder
from harness.core.settings import Job
from harness.core.text import plural
from harness.repro.folder import write_repro
from harness.sandbox.sandbox import Limits
from harness.triage import known


def limits_of(arguments: argparse.Namespace, usual: Limits | None = None) -> Limits:
    usual = usual or Limits.for_one_case()
    return Limits(arguments.timeout or usual.seconds, arguments.memory or usual.megabytes)


def known_findings(arguments: argparse.Namespace) -> list[known.KnownFinding]:
    return [] if arguments.no_known else known.everything()


def show(arguments: argparse.Namespace, text: str, data: dict[str, Any]) -> None:
    print(json.dumps(data, indent=2) if arguments.json else text)


def raise_for(errors: dict[str, str]) -> None:
    """Once the other cases have had their say. A cause that several share is given once."""
    by_cause = {message.removeprefix(f"{name}: "): message for name, message in reversed(errors.items())}
    if errors:
        more = len(errors) - len(by_cause)
        lines = "\n".join(reversed(by_cause.values()))
        raise UsageError(f"{lines} The same goes for {plural(more, 'more case')}." if more else lines)


def write_repros(out: OutFolder, number: int, job: Job, verdict: Verdict, findings: list[Finding]) -> None:
    path = Path(job.path or "case")
    for at, finding in enumerate(findings, 1):
        name = re.sub(r"\W+", "-", f"{path.stem} {number}.{at} {finding.check}")
        write_repro(out, name, job.source, finding, verdict, path.parent)
