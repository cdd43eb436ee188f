"""What `diff` prints."""

from typing import Any

from harness.core.changes import Compared
from harness.core.text import plural
from harness.report.as_json import FORMAT, errors_json, finding_json
from harness.report.printout import summary

CHANGES = ("fixed", "broke", "hidden", "moved")


def changes_json(
    versions: tuple[str, str], commits: tuple[str, str], cases: list[Compared], errors: dict[str, str]
) -> dict[str, Any]:
    changes: dict[str, list[dict[str, Any]]] = {change: [] for change in CHANGES}
    for case in cases:
        about = {"case": case.name} if case.job.path else {"case": case.name, "source": case.job.source}
        for change, findings in (("fixed", case.fixed), ("broke", case.broke), ("hidden", case.hidden)):
            changes[change] += [{**about, **finding_json(each)} for each in findings]
        if case.moved:
            changes["moved"].append({**about, "old": summary(case.old), "new": summary(case.new)})
    return {
        "format": FORMAT,
        "old": versions[0],
        "new": versions[1],
        "old_commit": commits[0],
        "new_commit": commits[1],
        "programs": len(cases),
        "regions": sum(case.new.count() for case in cases),
        **changes,
        "findings": changes["broke"],
        "errors": errors_json(errors),
    }


def changes_text(data: dict[str, Any]) -> str:
    lines = []
    for change in CHANGES:
        for each in data[change]:
            if change == "moved":
                lines.append(f"moved: {each['case']}")
                lines += [f"    {side}: {each[side] or 'no graph'}" for side in ("old", "new")]
                continue
            lines.append(f"{change}: {each['case']}: {each['check']}: {each['message']} Seen: {each['seen']}")
            if change == "hidden":
                lines.append("    It no longer shows, but the new torch compiles nothing here, or fails sooner.")
            if change == "broke":
                lines += [f"    | {line}" for line in each.get("source", "").splitlines()]
    return "\n".join([*lines, f"{changes_in_a_line(data)}."])


def changes_in_a_line(data: dict[str, Any]) -> str:
    counts = ", ".join(f"{len(data[change])} {change}" for change in CHANGES if change != "hidden" or data[change])
    old, new = (f"{data[side]} ({data[f'{side}_commit'] or 'commit not recorded'})" for side in ("old", "new"))
    return f"torch {old} to {new}, {plural(data['programs'], 'program')}: {counts}"
