"""`regional-harness promote`"""

import argparse
import json
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit

from harness.cli import flags_of
from harness.commands.recording import add_a_bug, bugs_in, pattern_for
from harness.core.errors import UsageError
from harness.core.files import write_file
from harness.core.findings import Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import Job
from harness.core.sources import as_utf_8, imported_files
from harness.known import lists
from harness.report.golden import golden_text
from harness.repro.script import torch_test, without_driver, without_the_way_to_siblings
from harness.sandbox.sandbox import Limits, Sandbox
from harness.triage.blame import at_depth
from harness.triage.explaining import Example, trace_the_cause
from harness.triage.judge import judge
from harness.triage.lab import Lab


def run(arguments: argparse.Namespace) -> int:
    root, name, flags = arguments.root, arguments.name, flags_of(arguments)
    if name is None and arguments.style != "torch":
        raise UsageError("promote needs --name.")
    name = arguments.name = "regression" if name is None else name
    if not re.fullmatch(r"[A-Za-z]\w*", name):
        raise UsageError(f"--name takes letters, digits and underscores, not {name!r}.")
    if arguments.style == "torch":
        return _print_torch_test(arguments)
    case, golden = root / "suites" / "regressions" / f"{name}.py", root / "golden" / "regressions" / f"{name}.txt"
    if not case.parent.is_dir():
        raise UsageError(f"{case.parent} is not a folder. Run this in the project, or give --root.")
    for taken in (
        case,
        golden,
        bugs_in(root) / name,
        *case.parent.glob(f"*/{name}.py"),
        *golden.parent.glob(f"{name}.*torch-*.txt"),
    ):
        if taken.exists():
            raise UsageError(f"{taken} exists. Choose another --name.")
    job = _case_in(arguments)
    siblings = _siblings_to_copy(job, case.parent)
    with Sandbox(Limits.for_one_case(), flags.device) as sandbox:
        verdict = judge(job, Lab.of(sandbox), lists.everything(root.resolve()))
        for finding in verdict.findings if arguments.known else ():
            trace_the_cause(Example(at_depth(job, finding.depth), finding, verdict), Lab.of(sandbox))
        printed = _as_the_suite_will_see_it(job, siblings, sandbox)
    new = [each for each in verdict.findings if not each.known]
    if arguments.known and not new:
        raise UsageError("The case shows no new finding to register. Is a --pass missing?")
    counts = {graph.role: printed.count(graph.role) for graph in printed.graphs}
    source = f"{job.source}\n\nREGIONS = {json.dumps(counts)}\n"
    if arguments.known and bugs_in(root).is_dir() and verdict.settings.uses_torch_pass:
        if siblings:
            raise UsageError(f"The case of one of torch's bugs needs only torch. This imports {next(iter(siblings))}.")
        write_file(golden, golden_text(printed))
        print(f"Wrote {add_a_bug(name, source, new, verdict, root)} and {golden}. Give the cause in its entry.toml.")
        return 0
    listing = _with_the_finding_listed(root, name, new, verdict) if arguments.known else None
    _copy(siblings, case.parent)
    write_file(case, source)
    write_file(golden, golden_text(printed))
    print(f"Wrote {case} and {golden}. Check the region counts at the end of the case.")
    if siblings:
        print(f"Copied what it imports: {', '.join(map(str, siblings))}.")
    if listing:
        write_file(*listing)
        print(f"Registered {name} in {listing[0]}. Add its cause, and narrow its match.")
    elif new:
        print("Its test fails until the bug is fixed or registered (--known).")
    return 0


def _case_in(arguments: argparse.Namespace) -> Job:
    job = Job.from_file(arguments.repro, flags_of(arguments))
    source, folder = without_the_way_to_siblings(as_utf_8(without_driver(job.source)))
    return replace(job, source=source, path=str(folder / arguments.repro.name) if folder else job.path)


def _siblings_to_copy(job: Job, destination: Path) -> dict[Path, Path]:
    """The files that the case imports from its folder, each by its path from there."""
    assert job.path
    folder = Path(job.path).parent
    siblings = {path.relative_to(folder): path for path in imported_files(job.source, [folder])}
    # The suite runs in the project's root, so a package there is found without a copy.
    is_in_the_root = folder == destination.resolve().parents[1]
    siblings = {name: path for name, path in siblings.items() if not (is_in_the_root and len(name.parts) > 1)}
    for name, path in siblings.items():
        if (destination / name).exists() and (destination / name).read_bytes() != path.read_bytes():
            raise UsageError(f"The case imports {path}, and {destination / name} is another file. Rename one of them.")
    return siblings


def _copy(siblings: dict[Path, Path], destination: Path) -> None:
    for name, path in siblings.items():
        if not (destination / name).exists():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, destination / name)


def _as_the_suite_will_see_it(job: Job, siblings: dict[Path, Path], sandbox: Sandbox) -> Verdict:
    """Away from its folder, and under torch's pass, whichever pass the finding came from."""
    assert job.path
    flags = replace(job.flags, compiler=None, depth=Depth.PARTITION)
    with tempfile.TemporaryDirectory() as folder:
        _copy(siblings, Path(folder))
        sandbox.restart()
        try:
            return sandbox.examine(replace(job, flags=flags, path=str(Path(folder, Path(job.path).name))))
        except UsageError as error:
            raise UsageError(f"A copy of the case would not run outside its folder. {error}") from None


def _print_torch_test(arguments: argparse.Namespace) -> int:
    if arguments.known:
        raise UsageError("--style torch prints a test and writes nothing, so it cannot register one with --known.")
    job = _case_in(arguments)
    with Sandbox(Limits.for_one_case(), job.flags.device) as sandbox:
        verdict = judge(job, Lab.of(sandbox), lists.everything(arguments.root.resolve()))
    if not verdict.findings:
        raise UsageError("The case shows no finding to make a test of. Is a --pass missing?")
    finding = min(verdict.findings, key=lambda each: bool(each.known))
    print(torch_test(arguments.name.removeprefix("test_"), job.source, finding, verdict), end="")
    return 0


def _with_the_finding_listed(root: Path, name: str, findings: list[Finding], verdict: Verdict) -> tuple[Path, str]:
    entry = {
        "name": name,
        "symptom": findings[0].message,
        "stage": str(findings[0].stage or ""),
        "versions": [".".join(verdict.torch_version.split(".")[:2])],
        "match": [_matcher(finding, verdict) for finding in findings],
    }
    path = root / "pyproject.toml"
    document = tomlkit.parse(path.read_bytes().decode("utf-8-sig") if path.exists() else "")
    _append(document, ["tool", "regional-harness", "known"], entry)
    return path, tomlkit.dumps(document)


def _append(table: Any, keys: list[str], entry: dict[str, Any]) -> None:
    """To the list at these keys, in whichever way it and the tables round it are written."""
    key, *further = keys
    if key not in table:
        value: Any = [entry]
        for outer in reversed(further):
            value = {outer: value}
        table[key] = value
    elif further:
        _append(table[key], further, entry)
    else:
        table[key].append(entry)


def _matcher(finding: Finding, verdict: Verdict) -> dict[str, object]:
    """As narrow as can be: every trait of the case, and the error's text with its numbers left open."""
    matcher: dict[str, object] = {"checks": [finding.check], "kinds": [finding.kind], "depth": str(finding.depth)}
    if finding.check == "runs":
        matcher["text"] = pattern_for(finding.seen)
    if finding.where:
        matcher["where"] = re.escape(finding.where)
    return {**matcher, "traits": [*map(str, finding.traits), *verdict.traits]}
