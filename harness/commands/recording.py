"""Editing the list of torch's bugs in a clone of this project."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit

from harness.core.errors import UsageError
from harness.core.files import write_file
from harness.core.findings import Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import Flags, Job
from harness.core.sources import constant_in
from harness.core.versions import is_a_checkouts, release
from harness.known.bug import Bug, read_bug
from harness.known.page import bug_page
from harness.report.golden import golden_text, variant_for
from harness.sandbox.sandbox import Sandbox
from harness.triage.lab import Lab
from harness.triage.survey import State, survey


def bugs_in(root: Path) -> Path:
    return root / "harness" / "known" / "bugs"


def record_a_fix(bug: Bug, sandbox: Sandbox, root: Path) -> str:
    entry, version = _entry_in(root, bug), sandbox.torch_version
    if bug.is_fixed_in(version):
        raise UsageError(f"{bug.name} is listed as fixed in {bug.fixed_in} already.")
    found = survey(bug, sandbox)
    if bug.cases and found.state != State.ABSENT:
        why = found.remark if found.state == State.NOT_TRIED else "its case still shows it"
        raise UsageError(f"{bug.name} is not fixed in torch {version}: {why}.")
    if not bug.is_expected_in(version):
        raise UsageError(f"{bug.name} is listed only since torch {bug.since}, and this is {version}.")
    written = _golden_and_counts(entry.with_name("case.py"), sandbox, root) if bug.cases else []
    fixed_in = version if is_a_checkouts(version) else _number_of(version)
    _edit(entry, lambda table: table.update(fixed_in=fixed_in))
    paths = "".join(f"\n  {path}" for path in (entry, *written, write_the_page(root)))
    return f"Recorded that {bug.name} is fixed in {fixed_in}. Wrote:{paths}"


def record_a_review(bug: Bug, sandbox: Sandbox, root: Path) -> str:
    """Whoever has read an edit of what an antidote goes round vouches that the antidote hides nothing in it."""
    if not bug.antidote:
        raise UsageError(f"{bug.name} has no antidote.")
    entry = _entry_in(root, replace(bug, name=bug.antidote_of or bug.name))
    fit = Lab.of(sandbox).fit_of(bug, Flags())
    if fit.stale:
        raise UsageError(f"The antidote of {bug.name} is stale ({fit.stale}). Mend it in {entry.parent} first.")
    if not fit.edited:
        return f"What the antidote of {bug.name} goes round is as it was."

    def add_digests(table: Any) -> None:
        for name, digest in fit.edited.items():
            if digest not in table["bypasses"][name]:
                table["bypasses"][name].append(digest)

    _edit(entry, add_digests)
    return f"The antidote of {bug.name} is in force for today's {', '.join(fit.edited)}. Wrote {entry}."


def add_a_bug(name: str, case: str, findings: list[Finding], verdict: Verdict, root: Path) -> Path:
    first = findings[0]
    entry: dict[str, object] = {
        "symptom": first.message,
        "cause": "Not traced yet.",
        "stage": str(first.stage),
        "standing": "general" if first.needs_mark is False else "regional",
        "silent": not first.raised,
        "since": _number_of(verdict.torch_version),
    }
    if first.raised:
        entry["error"] = pattern_for(first.seen)
    elif first.suspect and not first.suspect.startswith(
        ("lowering.", "scheduler.", "wrapper.", "cpp.", "graph.")
    ):  # too broad
        entry["without"] = first.suspect
    folder = bugs_in(root) / name
    write_file(folder / "case.py", case)
    write_file(folder / "entry.toml", tomlkit.dumps(entry))
    write_the_page(root)
    return folder


def pattern_for(error: str) -> str:
    """Its text, with the numbers left open."""
    return re.sub(r"\d+", r"\\d+", re.escape(error[:120]))


def write_the_page(root: Path) -> Path:
    path = root / "docs" / "torch-bugs.md"
    write_file(path, bug_page([read_bug(each) for each in sorted(bugs_in(root).glob("*/entry.toml"))]))
    return path


def _entry_in(root: Path, bug: Bug) -> Path:
    entry = bugs_in(root) / bug.name / "entry.toml"
    if not entry.exists():
        raise UsageError(f"{entry} is missing. Run this in a clone of regional-harness, or give --root.")
    return entry


def _edit(entry: Path, change: Callable[[Any], None]) -> None:
    table = tomlkit.parse(entry.read_bytes().decode("utf-8-sig"))
    change(table)
    write_file(entry, tomlkit.dumps(table))


def _golden_and_counts(case: Path, sandbox: Sandbox, root: Path) -> list[Path]:
    """From this version on. Those for earlier ones stay."""
    job = replace(Job.from_file(case, Flags(depth=Depth.PARTITION)), ways=())
    if (counts := constant_in(job.source, "REGIONS")) is None:
        return []
    verdict, written = sandbox.examine(job), []
    number, later = _number_of(verdict.torch_version), constant_in(job.source, "REGIONS_SINCE") or {}
    now = {graph.role: verdict.count(graph.role) for graph in verdict.graphs}
    if now != [counts, *later.values()][-1]:
        rest = re.sub(r"^REGIONS_SINCE = .*\n", "", job.source, flags=re.MULTILINE)
        write_file(case, f"{rest}REGIONS_SINCE = {json.dumps({**later, number: now})}\n")
        written.append(case)
    golden = root / "golden" / "regressions" / f"{case.parent.name}.txt"
    if variant_for(golden, verdict.torch_version).read_text(encoding="utf-8-sig") != golden_text(verdict):
        written.append(golden.with_name(f"{golden.stem}.torch-{number}.txt"))
        write_file(written[-1], golden_text(verdict))
    return written


def _number_of(torch_version: str) -> str:
    return ".".join(map(str, release(torch_version)))
