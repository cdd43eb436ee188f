"""`regional-harness diff`"""

import argparse
import contextlib
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.campaign import plan
from harness.cli import flags_of
from harness.commands.common import known_findings, limits_of, show
from harness.core.errors import UsageError
from harness.core.findings import Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import Flags, Job
from harness.core.text import plural
from harness.core.traits import Trait
from harness.report.as_json import FORMAT, finding_json
from harness.report.printout import summary
from harness.sandbox.sandbox import Sandbox
from harness.triage.judge import judge


def run(arguments: argparse.Namespace) -> int:
    flags, known = flags_of(arguments), known_findings(arguments)
    if not arguments.cases and arguments.seed is None:
        raise UsageError("diff needs case files, or --seed for generated programs.")
    jobs = [(name, Job.from_file(name, flags)) for name in arguments.cases]
    pythons = [_interpreter(each) for each in (arguments.old, arguments.new)]
    changes: dict[str, list[dict[str, Any]]] = {"fixed": [], "broke": [], "moved": []}
    programs = regions = 0
    with contextlib.ExitStack() as stack:
        sandboxes = [Sandbox(limits_of(arguments), flags.device, python, arguments.verbose) for python in pythons]
        threads = stack.enter_context(ThreadPoolExecutor(2))
        for sandbox in sandboxes:
            stack.enter_context(sandbox)
        versions = [sandbox.torch_version for sandbox in sandboxes]
        for name, job in itertools.chain(jobs, _generated(arguments, flags)):

            def verdict_in(sandbox: Sandbox, job: Job = job) -> Verdict:
                sandbox.restart()
                return judge(job, sandbox.examine, known)

            try:
                old, new = threads.map(verdict_in, sandboxes)
            except UsageError as error:
                if job.path is None:
                    continue
                raise UsageError(f"{name}: {error}") from None
            programs, regions = programs + 1, regions + new.count()
            about = {"case": name} if job.path else {"case": name, "source": job.source}
            changes["fixed"] += [{**about, **finding_json(each)} for each in _only_in(old, new)]
            changes["broke"] += [{**about, **finding_json(each)} for each in _only_in(new, old)]
            if _regions(old) != _regions(new):
                changes["moved"].append({**about, "old": summary(old), "new": summary(new)})
    data = {"format": FORMAT, "old": versions[0], "new": versions[1], "programs": programs, "regions": regions}
    show(arguments, _text(versions, programs, changes), {**data, **changes, "findings": changes["broke"]})
    return int(bool(changes["broke"]))


def _interpreter(name: str) -> str:
    return str(Path(name, "bin", "python")) if Path(name).is_dir() else name


def _generated(arguments: argparse.Namespace, flags: Flags) -> Iterator[tuple[str, Job]]:
    if arguments.seed is not None:
        flags = replace(flags, depth=flags.depth or Depth.PARTITION)
        for batch in plan.batches(arguments.seed, flags, [], 0, arguments.programs):
            yield from ((f"program {each.index}", each.job) for each in batch)


def _only_in(ours: Verdict, theirs: Verdict) -> list[Finding]:
    def key(finding: Finding) -> tuple[object, ...]:
        return finding.check, finding.kind, finding.stage, Trait.BACKWARD in finding.traits

    shared = set(map(key, theirs.findings))
    return [each for each in ours.findings if key(each) not in shared]


def _regions(verdict: Verdict) -> list[tuple[str, list[str]]]:
    regions = []
    for graph in verdict.graphs:
        for number in range(len(graph.regions)):
            names = [op.target for op in graph.tensor_ops_in(number) if op.target != "detach"]
            regions.append((graph.role, sorted(names)))
    return sorted(regions)


def _text(versions: list[str], programs: int, changes: dict[str, list[dict[str, Any]]]) -> str:
    lines = []
    for change, entries in changes.items():
        for each in entries:
            if change == "moved":
                lines += [
                    f"moved: {each['case']}",
                    f"    old: {each['old'] or 'no graph'}",
                    f"    new: {each['new'] or 'no graph'}",
                ]
            else:
                lines.append(f"{change}: {each['case']}: {each['check']}: {each['message']} Seen: {each['seen']}")
            if change == "broke":
                lines += [f"    | {line}" for line in each.get("source", "").splitlines()]
    counts = ", ".join(f"{len(entries)} {change}" for change, entries in changes.items())
    return "\n".join([*lines, f"torch {versions[0]} to {versions[1]}, {plural(programs, 'program')}: {counts}."])
