"""`regional-harness check`"""

import argparse

from harness.cli import flags_of
from harness.commands.common import known_findings, limits_of, raise_for, show, write_repros
from harness.core.errors import UsageError
from harness.core.findings import Verdict
from harness.core.output import OutFolder
from harness.core.settings import Job, resolve
from harness.report.as_json import check_json
from harness.report.progress import Ticker
from harness.report.terminal import command_for, verdict_text
from harness.sandbox.sandbox import Sandbox
from harness.triage.judge import judge


def run(arguments: argparse.Namespace) -> int:
    flags, known = flags_of(arguments), known_findings(arguments)
    resolve({}, flags)
    out = OutFolder(arguments.out) if arguments.out else None
    cases: list[tuple[str, Job, Verdict]] = []
    errors: dict[str, str] = {}
    with Sandbox(limits_of(arguments), flags.device, verbose=arguments.verbose) as sandbox:
        for name in arguments.cases:
            try:
                job = Job.from_file(name, flags)
            except UsageError as error:
                errors[name] = str(error)
                continue
            assert sandbox.torch_version
            sandbox.restart()
            try:
                with sandbox.telling(Ticker(name)):
                    verdict = judge(job, sandbox.examine, known)
            except UsageError as error:
                errors[name] = f"{name}: {error}"
                continue
            cases.append((name, job, verdict))
            if out:
                write_repros(out, len(cases), job, verdict, verdict.findings)
            if not arguments.json:
                print(verdict_text(name, verdict, arguments.explain), flush=True)
                if verdict.findings and len(arguments.cases) > 1:
                    print(f"  again: {command_for(name, flags)}")
    text = ""
    if cases and out:
        from harness.report.page import check_page

        page = check_page([(name, job.source, verdict) for name, job, verdict in cases], errors=errors)
        text = f"Report: {out.write('report.html', page)}"
    if cases and (arguments.json or out):
        show(arguments, text, check_json([(name, verdict) for name, _, verdict in cases], errors))
    raise_for(errors)
    return int(not all(verdict.holds for *_, verdict in cases))
