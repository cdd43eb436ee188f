"""`regional-harness check`"""

import argparse
import re
from pathlib import Path

from harness.cli import flags_of
from harness.commands.common import known_findings, limits_of, show
from harness.core.errors import UsageError
from harness.core.files import require_writable, write_file
from harness.core.findings import Verdict
from harness.core.settings import Job
from harness.report.as_json import check_json
from harness.report.terminal import command_for, verdict_text
from harness.repro.folder import write_repro
from harness.sandbox.sandbox import Sandbox
from harness.triage.judge import judge


def run(arguments: argparse.Namespace) -> int:
    flags, known = flags_of(arguments), known_findings(arguments)
    jobs = [(name, Job.from_file(name, flags)) for name in arguments.cases]
    if arguments.out:
        require_writable(arguments.out)
    cases: list[tuple[str, Job, Verdict]] = []
    with Sandbox(limits_of(arguments), flags.device, verbose=arguments.verbose) as sandbox:
        assert sandbox.torch_version
        for name, job in jobs:
            sandbox.restart()
            try:
                verdict = judge(job, sandbox.examine, known)
            except UsageError as error:
                raise UsageError(f"{name}: {error}") from None
            cases.append((name, job, verdict))
            if arguments.out:
                _write_repros(arguments.out, len(cases), job, verdict)
            if not arguments.json:
                print(verdict_text(name, verdict, arguments.explain), flush=True)
                if verdict.findings and len(jobs) > 1:
                    print(f"  again: {command_for(name, flags)}")
    if arguments.out:
        from harness.report.page import check_page

        write_file(arguments.out / "report.html", check_page([(name, job.source, v) for name, job, v in cases]))
    if arguments.json or arguments.out:
        text = f"Report: {arguments.out}/report.html"
        show(arguments, text, check_json([(name, verdict) for name, _, verdict in cases]))
    return int(not all(verdict.holds for *_, verdict in cases))


def _write_repros(out: Path, number: int, job: Job, verdict: Verdict) -> None:
    path = Path(job.path or "case")
    for at, finding in enumerate(verdict.findings, 1):
        name = re.sub(r"\W+", "-", f"{path.stem} {number}.{at} {finding.check}")
        write_repro(out / "findings" / name, job.source, finding, verdict, path.parent)
