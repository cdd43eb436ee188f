"""`regional-harness promote`"""

import argparse
import json
import re
from dataclasses import replace
from pathlib import Path

import tomli_w

from harness.cli import flags_of
from harness.core.errors import UsageError
from harness.core.files import write_file
from harness.core.findings import Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import Job
from harness.report.golden import golden_text
from harness.repro.script import torch_test, without_driver
from harness.sandbox.sandbox import Limits, Sandbox
from harness.triage import known
from harness.triage.judge import judge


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
    if case.exists():
        raise UsageError(f"{case} exists. Choose another --name.")
    job = _case_in(arguments)
    with Sandbox(Limits.for_one_case(), flags.device) as sandbox:
        verdict = judge(job, sandbox.examine, known.everything(root.resolve()))
        # The suite compares goldens under torch's pass, whichever pass the finding came from.
        printed = sandbox.examine(replace(job, flags=replace(flags, compiler=None, depth=Depth.PARTITION)))
    new = [each for each in verdict.findings if not each.known]
    if arguments.known and not new:
        raise UsageError("The case shows no new finding to register. Is a --pass missing?")
    counts = {graph.role: printed.count(graph.role) for graph in printed.graphs}
    write_file(case, f"{job.source}\n\nREGIONS = {json.dumps(counts)}\n")
    write_file(golden, golden_text(printed))
    print(f"Wrote {case} and {golden}. Check the region counts at the end of the case.")
    if arguments.known:
        print(f"Registered {name} in {_register(root, name, new, verdict)}. Add its cause, and narrow its match.")
    elif new:
        print("Its test fails until the bug is fixed or registered (--known).")
    return 0


def _case_in(arguments: argparse.Namespace) -> Job:
    job = Job.from_file(arguments.repro, flags_of(arguments))
    return replace(job, source=without_driver(job.source))


def _print_torch_test(arguments: argparse.Namespace) -> int:
    if arguments.known:
        raise UsageError("--style torch prints a test and writes nothing, so it cannot register one with --known.")
    job = _case_in(arguments)
    with Sandbox(Limits.for_one_case(), job.flags.device) as sandbox:
        verdict = judge(job, sandbox.examine, known.everything(arguments.root.resolve()))
    if not verdict.findings:
        raise UsageError("The case shows no finding to make a test of. Is a --pass missing?")
    finding = min(verdict.findings, key=lambda each: bool(each.known))
    print(torch_test(arguments.name.removeprefix("test_"), job.source, finding, verdict), end="")
    return 0


def _register(root: Path, name: str, findings: list[Finding], verdict: Verdict) -> Path:
    """Torch's bugs go in our own list, if this is our checkout, and all others in the project's pyproject.toml."""
    entry = {
        "name": name,
        "symptom": findings[0].message,
        "stage": str(findings[0].stage or ""),
        "versions": [".".join(verdict.torch_version.split(".")[:2])],
    }
    ours = root / "harness" / "triage" / known.BUILTIN.name
    in_ours = ours.exists() and verdict.settings.uses_torch_pass
    path, table = (ours, "known") if in_ours else (root / "pyproject.toml", "tool.regional-harness.known")
    text = f"\n[[{table}]]\n{tomli_w.dumps(entry)}"
    for finding in findings:
        text += f"[[{table}.match]]\n{tomli_w.dumps(_matcher(finding, verdict))}"
    write_file(path, (path.read_text(encoding="utf-8-sig") if path.exists() else "") + text)
    return path


def _matcher(finding: Finding, verdict: Verdict) -> dict[str, object]:
    """As narrow as can be: every trait of the case, and the error's text with its numbers left open."""
    matcher: dict[str, object] = {"checks": [finding.check], "kinds": [finding.kind], "depth": str(finding.depth)}
    if finding.check == "runs":
        matcher["text"] = re.sub(r"\d+", r"\\d+", re.escape(finding.seen[:120]))
    if finding.where:
        matcher["where"] = re.escape(finding.where)
    return {**matcher, "traits": [*map(str, finding.traits), *verdict.traits]}
