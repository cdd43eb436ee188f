"""`regional-harness promote`"""

import argparse
import json
import re
from dataclasses import replace
from pathlib import Path

import tomli_w

from harness.campaign.sandbox import Limits, Sandbox
from harness.cli import flags_of
from harness.errors import UsageError
from harness.files import write_file
from harness.records import Finding, Verdict
from harness.report.golden import golden_text
from harness.settings import Job
from harness.triage import known
from harness.triage.judge import judge
from harness.triage.repro import without_driver


def run(arguments: argparse.Namespace) -> int:
    root, name, flags = arguments.root, arguments.name, flags_of(arguments)
    if not re.fullmatch(r"[A-Za-z]\w*", name):
        raise UsageError(f"--name takes letters, digits and underscores, not {name!r}.")
    case, golden = root / "suites" / "regressions" / f"{name}.py", root / "golden" / "regressions" / f"{name}.txt"
    if not case.parent.is_dir():
        raise UsageError(f"{case.parent} is not a folder. Run this in the project, or give --root.")
    if case.exists():
        raise UsageError(f"{case} exists. Choose another --name.")
    job = Job.from_file(arguments.repro, flags)
    job = replace(job, source=without_driver(job.source))
    with Sandbox(Limits.for_one_case(), flags.device) as sandbox:
        verdict = judge(job, sandbox.examine, known.everything(root.resolve()))
        # The suite compares goldens under torch's pass, whichever pass the finding came from.
        printed = sandbox.examine(replace(job, flags=replace(flags, compiler=None, depth="partition")))
    new = [each for each in verdict.findings if not each.known]
    if arguments.known and not new:
        raise UsageError("The case shows no new finding to register. Is a --pass missing?")
    counts = {role: printed.count(role) for role in dict.fromkeys(graph.role for graph in printed.graphs)}
    write_file(case, f"{job.source}\n\nREGIONS = {json.dumps(counts)}\n")
    write_file(golden, golden_text(printed))
    print(f"Wrote {case} and {golden}. Check the region counts at the end of the case.")
    if arguments.known:
        print(f"Registered {name} in {_register(root, name, new, verdict)}. Add its cause, and narrow its match.")
    elif new:
        print("Its test fails until the bug is fixed or registered (--known).")
    return 0


def _register(root: Path, name: str, findings: list[Finding], verdict: Verdict) -> Path:
    """Torch's bugs go in our own list, if this is our checkout, and all others in the project's pyproject.toml."""
    entry = {
        "name": name,
        "symptom": findings[0].message,
        "stage": findings[0].stage or "",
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
    matcher = {"checks": [finding.check], "kinds": [finding.kind], "depth": finding.depth}
    text = re.sub(r"\d+", r"\\d+", re.escape(finding.seen[:120])) if finding.check == "runs" else ""
    return {**matcher, **({"text": text} if text else {}), "traits": [*finding.traits, *verdict.traits]}
