"""What `--json` prints."""

from dataclasses import asdict
from typing import Any

from harness.core.campaigns import Group, Progress, reach_of
from harness.core.findings import Finding, Verdict, coverage_of
from harness.report.printout import summary

FORMAT = 1


def finding_json(finding: Finding) -> dict[str, Any]:
    keys: tuple[str, ...] = (
        "check",
        "kind",
        "stage",
        "depth",
        "known",
        "repro",
        "message",
        "expected",
        "seen",
        "antidotes",
    )
    keys += ("culprit", "resembles", "doubt", "on_base", "suspect", "suspect_at", "needs_mark")
    return {
        **{key: getattr(finding, key) for key in keys},
        "advice": finding.advice and asdict(finding.advice),
        "graph_breaks": list(map(asdict, finding.graph_breaks)),
    }


def check_json(verdicts: list[tuple[str, Verdict]], errors: dict[str, str] | None = None) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "torch": verdicts[0][1].torch_version,
        "programs": len(verdicts),
        "regions": sum(verdict.count() for _, verdict in verdicts),
        "coverage": coverage_of(*(verdict.coverage for _, verdict in verdicts)),
        "findings": [{"case": name, **finding_json(each)} for name, verdict in verdicts for each in verdict.findings],
        "cases": [_case_json(name, verdict) for name, verdict in verdicts],
        "errors": errors_json(errors or {}),
    }


def errors_json(errors: dict[str, str]) -> list[dict[str, str]]:
    return [{"case": name, "message": message} for name, message in errors.items()]


def _case_json(name: str, verdict: Verdict) -> dict[str, Any]:
    return {
        "case": name,
        "regions": {role: verdict.count(role) for role in ("forward", "backward", "step")},
        "graphs": summary(verdict),
        "notes": verdict.notes,
        "holds": verdict.holds,
        "undecided": bool(verdict.undecided and not verdict.findings),
        "coverage": verdict.coverage,
        "unjudged_elements": verdict.unjudged_elements,
        "narrowing": verdict.narrowing and asdict(verdict.narrowing),
    }


def campaign_json(progress: Progress, groups: list[Group], folder: str) -> dict[str, Any]:
    totals = ("seed", "programs", "through_inductor", "discarded", "skipped", "regions", "seconds", "coverage")
    return {
        "format": FORMAT,
        "torch": progress.torch_version,
        **{key: getattr(progress, key) for key in totals},
        "undecided": progress.undecided,
        "commit": progress.commit,
        "base": progress.base or None,
        "notes": progress.notes,
        "entries": progress.entries,
        "sources": progress.sources,
        "reach": list(map(asdict, reach_of(progress))),
        "out": folder,
        "findings": [_group_json(group) for group in groups],
    }


def _group_json(group: Group) -> dict[str, Any]:
    keys: tuple[str, ...] = (
        "name",
        "count",
        "ops",
        "program",
        "seconds",
        "shrunk",
        "repeats",
        "notes",
        "triage_seconds",
        "origin",
    )
    keys += ("is_from_history",)
    return {**finding_json(group.finding), **{key: getattr(group, key) for key in keys}}
