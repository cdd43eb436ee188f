"""`regional-harness check`"""

import argparse
from dataclasses import dataclass
from pathlib import Path

from harness.cli import flags_of
from harness.commands.common import junit, known_findings, limits_of, raise_for, show
from harness.core.errors import UsageError
from harness.core.findings import Verdict
from harness.core.output import OutFolder
from harness.core.settings import Job, resolve
from harness.report.as_json import check_json
from harness.report.junit import TestCase, require_free
from harness.report.progress import Ticker
from harness.report.terminal import command_for, verdict_text
from harness.sandbox.sandbox import Sandbox
from harness.triage.base import Base, base_named
from harness.triage.judge import judge
from harness.triage.lab import Lab
from harness.triage.narrowing import narrow
from harness.triage.writing import write_repros


@dataclass(frozen=True)
class Checked:
    name: str
    job: Job
    verdict: Verdict
    fails: bool


def run(arguments: argparse.Namespace) -> int:
    flags, known = flags_of(arguments), known_findings(arguments)
    resolve({}, flags)
    require_free(arguments.junit)
    out = OutFolder(arguments.out) if arguments.out else None
    cases: list[Checked] = []
    errors: dict[str, str] = {}
    with (
        Sandbox(limits_of(arguments), flags.device, verbose=arguments.verbose) as sandbox,
        base_named(arguments.base, sandbox, flags.device, known) as base,
    ):
        for name in arguments.cases:
            try:
                job = Job.from_file(name, flags)
            except UsageError as error:
                errors[name] = str(error)
                continue
            assert sandbox.torch_version
            sandbox.restart()
            with sandbox.telling(Ticker(name)):
                try:
                    verdict = judge(job, Lab.of(sandbox), known)
                except UsageError as error:
                    errors[name] = f"{name}: {error}"
                    continue
                cases.append(Checked(name, job, verdict, _fails(job, verdict, base)))
                if out:
                    prefix = f"{Path(job.path or name).stem} {len(cases)}"
                    write_repros(out, prefix, verdict.findings, verdict, job, Lab.of(sandbox), known)
                if arguments.narrow:
                    verdict.narrowing = narrow(verdict, job, Lab.of(sandbox))
            if not arguments.json:
                print(verdict_text(name, verdict, arguments.explain), flush=True)
                if verdict.findings and len(arguments.cases) > 1:
                    print(f"  again: {command_for(name, flags)}")
        about: dict[str, str | None] = {"base": str(base) if base else None}
        if cases:
            about.update(torch=sandbox.torch_version, commit=sandbox.build.commit)
    tests = [TestCase(each.name, "failure" * each.fails, verdict_text(each.name, each.verdict)) for each in cases]
    junit(arguments, tests, errors, **about)
    if cases:
        _conclude(arguments, out, cases, errors, about)
    raise_for(errors)
    return int(any(each.fails for each in cases))


def _fails(job: Job, verdict: Verdict, base: Base | None) -> bool:
    if verdict.holds or not base:
        return not verdict.holds
    if not verdict.findings:
        return not base.is_undecided_too(job)
    base.try_findings(verdict, job)
    return not all(each.on_base for each in verdict.findings)


def _conclude(
    arguments: argparse.Namespace,
    out: OutFolder | None,
    cases: list[Checked],
    errors: dict[str, str],
    about: dict[str, str | None],
) -> None:
    lines = []
    if arguments.base:
        lines.append(f"Each finding of torch {about['torch']} ({about['commit']}) was tried on {about['base']}.")
    if out:
        from harness.report.page import check_page

        page = check_page([(each.name, each.job.source, each.verdict) for each in cases], errors=errors)
        lines.append(f"Report: {out.write('report.html', page)}")
    if arguments.json or lines:
        show(arguments, "\n".join(lines), check_json([(each.name, each.verdict) for each in cases], errors) | about)
