"""`regional-harness diff`"""

import argparse
import contextlib
import os
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from harness.campaign import plan
from harness.cli import flags_of
from harness.commands.common import junit, known_findings, limits_of, raise_for, show
from harness.core.changes import Compared
from harness.core.errors import UsageError
from harness.core.files import require_writable
from harness.core.findings import Verdict
from harness.core.names import Depth
from harness.core.output import OutFolder
from harness.core.settings import Flags, Job
from harness.core.stored import read_record, write_record
from harness.core.text import plural
from harness.report.as_json import check_json
from harness.report.changes import changes_in_a_line, changes_json, changes_text
from harness.report.junit import TestCase, require_free
from harness.report.page import check_page, diff_page
from harness.report.progress import Ticker
from harness.report.terminal import finding_text
from harness.sandbox.sandbox import Sandbox, interpreter_in
from harness.triage.judge import judge
from harness.triage.lab import Lab
from harness.triage.writing import write_repros

RECORD, RECORD_FORMAT = "verdicts.json", 1
_BYTES_OF_A_PROGRAM = 200_000  # its verdicts on both sides, with their graphs


@dataclass
class Record:
    """One torch's verdicts, by the names of the cases."""

    torch_version: str
    jobs: dict[str, Job] = field(default_factory=dict)
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    commit: str = ""


def run(arguments: argparse.Namespace) -> int:
    pythons, cases = _interpreters_and_cases(arguments)
    if arguments.save:
        require_writable(arguments.save)
        if (arguments.save / RECORD).exists():
            raise UsageError(f"{arguments.save / RECORD} exists. Delete that baseline, or choose another --save.")
    out = OutFolder(arguments.out) if arguments.out else None
    _refuse_too_many(arguments)
    require_free(arguments.junit)
    flags, records = flags_of(arguments), []
    jobs = {name: Job.from_file(name, flags) for name in cases} | dict(_generated(arguments, flags))
    if arguments.against:
        advice = " Write one with `diff --save`."
        records.append(read_record(arguments.against / RECORD, RECORD_FORMAT, Record, "a record of verdicts", advice))
        jobs = _as_recorded(jobs, records[0], flags)
    if not jobs:
        raise UsageError("diff needs case files, or --seed for generated programs.")
    records += _records_of(pythons, jobs, arguments)
    errors = {name: message for record in records for name, message in record.errors.items() if name in jobs}
    names = [name for name in jobs if all(name in record.verdicts for record in records)]
    if not names:
        raise_for(errors)
        raise UsageError("No program could be run.")
    old, new = records[0], records[-1]
    code = _save(arguments, out, new) if arguments.save else _compare(arguments, out, old, new, names, errors)
    raise_for(errors)
    return code


def _interpreters_and_cases(arguments: argparse.Namespace) -> tuple[list[str | None], list[str]]:
    words = arguments.words
    if arguments.save or arguments.against:
        cases = [os.path.relpath(each) for each in words]  # so that another checkout, or `./`, gives the same names
        if not words or words[0].endswith(".py"):
            return [None], cases
        return [interpreter_in(words[0])], cases[1:]
    if len(words) < 2 or words[0].endswith(".py") or words[1].endswith(".py"):
        raise UsageError("diff takes two environments, OLD and NEW, or else --save DIR or --against DIR.")
    return [interpreter_in(words[0]), interpreter_in(words[1])], words[2:]


def _refuse_too_many(arguments: argparse.Namespace) -> None:
    most = psutil.virtual_memory().total // _BYTES_OF_A_PROGRAM
    if arguments.seed is not None and arguments.programs > most:
        raise UsageError(f"diff holds every verdict, so this machine's memory allows at most --programs {most}.")


def _generated(arguments: argparse.Namespace, flags: Flags) -> Iterator[tuple[str, Job]]:
    if arguments.seed is not None:
        flags = replace(flags, depth=flags.depth or Depth.PARTITION)
        ticker = Ticker("diff")
        for batch in plan.Plan(arguments.seed, flags).batches(stop=arguments.programs):
            ticker(f"drawing program {batch[0].index:,}", 1)
            yield from ((f"program {each.index}", each.job) for each in batch)


def _as_recorded(asked: dict[str, Job], record: Record, flags: Flags) -> dict[str, Job]:
    """All that was recorded, unless some are asked for. Another release may draw other programs from a seed."""
    jobs = {}
    for name in asked or record.jobs:
        if name not in record.jobs:
            record.errors[name] = f"{name}: No verdict on it is recorded. Save one with the old torch first."
            jobs[name] = asked[name]
            continue
        then = record.jobs[name]
        merged = replace(then.flags, **flags.given())
        if not then.path:
            jobs[name] = replace(then, flags=merged)
        elif name in asked:
            jobs[name] = replace(asked[name], flags=replace(flags, depth=merged.depth, entry=merged.entry))
        else:
            jobs[name] = Job.from_file(name, merged) if Path(name).exists() else replace(then, flags=merged)
    return jobs


def _records_of(pythons: list[str | None], jobs: dict[str, Job], arguments: argparse.Namespace) -> list[Record]:
    known = known_findings(arguments)

    def record_of(sandbox: Sandbox) -> Record:
        record = Record(sandbox.torch_version, jobs, commit=sandbox.build.commit)
        ticker = Ticker(f"torch {sandbox.torch_version}")
        for name, job in jobs.items():
            ticker(name, 1)
            sandbox.restart()
            try:
                record.verdicts[name] = judge(job, Lab.of(sandbox), known)
            except UsageError as error:
                if job.path:  # a generated program that one torch cannot run is passed over
                    record.errors[name] = f"{name}: {error}"
        return record

    with contextlib.ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(2))
        sandboxes = []
        for python in pythons:
            sandbox = stack.enter_context(Sandbox(limits_of(arguments), arguments.device, python, arguments.verbose))
            stack.callback(setattr, sandbox, "deadline", 0)  # on Ctrl-C
            sandboxes.append(sandbox)
        for sandbox in sandboxes:
            assert sandbox.torch_version
        return list(threads.map(record_of, sandboxes))


def _save(arguments: argparse.Namespace, out: OutFolder | None, record: Record) -> int:
    write_record(arguments.save / RECORD, RECORD_FORMAT, record)
    if out:
        cases = [(name, record.jobs[name].source, verdict) for name, verdict in record.verdicts.items()]
        out.write("report.html", check_page(cases, errors=record.errors))
    junit(
        arguments, list(map(TestCase, record.verdicts)), record.errors, torch=record.torch_version, commit=record.commit
    )
    count = plural(len(record.verdicts), "verdict")
    text = f"Saved {count} of torch {record.torch_version} in {arguments.save}."
    show(arguments, text, check_json(list(record.verdicts.items()), record.errors))
    return 0


def _compare(
    arguments: argparse.Namespace,
    out: OutFolder | None,
    old: Record,
    new: Record,
    names: list[str],
    errors: dict[str, str],
) -> int:
    cases = [Compared(name, new.jobs[name], old.verdicts[name], new.verdicts[name]) for name in names]
    if out and any(case.broke for case in cases):
        _write_what_broke(arguments, out, cases)
    for case in cases:
        if old.jobs[case.name].source != case.job.source:
            warnings.warn(f"{case.name} has been edited since its verdict was recorded.", stacklevel=1)
    data = changes_json((old.torch_version, new.torch_version), (old.commit, new.commit), cases, errors)
    tests = [
        TestCase(each.name, "failure" * bool(each.broke), "\n".join(map(finding_text, each.broke))) for each in cases
    ]
    junit(
        arguments, tests, errors, torch=new.torch_version, commit=new.commit, base=f"{old.torch_version} ({old.commit})"
    )
    text = changes_text(data)
    if out:
        text += f"\nReport: {out.write('report.html', diff_page(changes_in_a_line(data), cases, errors))}"
    show(arguments, text, data)
    return int(bool(data["broke"]))


def _write_what_broke(arguments: argparse.Namespace, out: OutFolder, cases: list[Compared]) -> None:
    pythons, _ = _interpreters_and_cases(arguments)
    with Sandbox(limits_of(arguments), arguments.device, pythons[-1], arguments.verbose) as sandbox:
        for number, case in enumerate(cases, 1):
            sandbox.restart()
            prefix = f"{Path(case.job.path or 'case').stem} {number}"
            write_repros(out, prefix, case.broke, case.new, case.job, Lab.of(sandbox), known_findings(arguments))
