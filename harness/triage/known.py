"""Known findings: bugs that are already understood, as data."""

import functools
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

from harness.errors import UsageError, nearest
from harness.records import Finding, Verdict
from harness.versions import NEWEST, release

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT = 1
BUILTIN = Path(__file__).with_name("known_findings.toml")
CHECKS = ("runs", "values", "gradients", "effects", "layout", "repeat", "marks", "placement", "regions", "memory")


@dataclass(frozen=True)
class Matcher:
    """A symptom, and the traits of the program that cause it. Everything that is given must hold."""

    checks: list[str]
    kinds: list[str] = field(default_factory=list)
    depth: str = ""
    text: str = ""  # a regular expression, searched in the message and in what was seen
    traits: list[str] = field(default_factory=list)  # a|b for either, !a for not

    def matches(self, finding: Finding, verdict: Verdict) -> bool:
        present = {*finding.traits, *verdict.traits}
        return (
            finding.check in self.checks
            and finding.kind in (self.kinds or [finding.kind])
            and finding.depth == (self.depth or finding.depth)
            and re.search(self.text, f"{finding.message} {finding.seen}") is not None
            and all(present.isdisjoint(each.lstrip("!").split("|")) == each.startswith("!") for each in self.traits)
        )


@dataclass(frozen=True)
class KnownFinding:
    name: str
    match: list[Matcher]
    symptom: str = ""
    cause: str = ""
    stage: str = ""
    case: str = ""  # a file in suites/regressions/; by default the name
    versions: list[str] = field(default_factory=list)  # none means all
    silent: bool = False  # a wrong result and no error
    reference: str = ""  # what harness.reference does about it
    report: str = ""  # the public report
    avoid: list[list[str]] = field(default_factory=list)  # combinations of generator features that lead to it
    in_torch: bool = False  # a bug of torch's, not of a user's pass

    def affects(self, torch_version: str) -> bool:
        version = min(release(torch_version), NEWEST)
        return not self.versions or ".".join(map(str, version)) in self.versions


@functools.cache
def builtin() -> list[KnownFinding]:
    return from_table(read_toml(BUILTIN), BUILTIN, in_torch=True)


def everything(folder: Path | None = None) -> list[KnownFinding]:
    """Ours, and those of the nearest pyproject.toml."""
    path = project_file(folder or Path.cwd())
    table = read_toml(path).get("tool", {}).get("regional-harness", {}) if path else {}
    return [*builtin(), *(from_table(table, path) if path else [])]


def project_file(folder: Path) -> Path | None:
    candidates = (each / "pyproject.toml" for each in (folder, *folder.parents))
    return next((path for path in candidates if path.is_file()), None)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None


def from_table(table: Mapping[str, Any], path: Path, in_torch: bool = False) -> list[KnownFinding]:
    _validate(table, {"format": 1, "known": []}, [], str(path))
    if table.get("format", FORMAT) != FORMAT:
        raise UsageError(f"{path} has known findings of format {table['format']}; this release reads {FORMAT}.")
    found = []
    for entry in table.get("known", []):
        where = f"{path}, known finding {entry.get('name', '') if isinstance(entry, dict) else entry!r}"
        _validate_as(KnownFinding, entry, where)
        matchers = [_matcher(each, where) for each in entry["match"]]
        found.append(KnownFinding(**{"in_torch": in_torch, "case": f"{entry['name']}.py", **entry, "match": matchers}))
    return found


def _matcher(entry: Any, where: str) -> Matcher:
    _validate_as(Matcher, entry, where)
    matcher = Matcher(**entry)
    for check in set(matcher.checks) - set(CHECKS):
        raise UsageError(f"{where}: unknown check {check!r}.{nearest(check, CHECKS)}")
    if not (matcher.text or matcher.traits):
        raise UsageError(f"{where}: a match needs `text` or `traits`, or it would swallow other bugs.")
    try:
        re.compile(matcher.text)
    except re.error as error:
        raise UsageError(f"{where}: `text` is not a regular expression ({error}).") from None
    return matcher


def _validate_as(kind: Any, entry: Any, where: str) -> None:
    scalars: dict[object, object] = {str: "", bool: False}
    examples = {each.name: scalars.get(each.type, []) for each in fields(kind)}
    required = [each.name for each in fields(kind) if each.default is each.default_factory is MISSING]
    _validate(entry, examples, required, where)


def _validate(entry: Any, examples: Mapping[str, Any], required: list[str], where: str) -> None:
    if not isinstance(entry, Mapping):
        raise UsageError(f"{where}: expected a table.")
    for key, value in entry.items():
        if key not in examples:
            raise UsageError(f"{where}: unknown key {key!r}.{nearest(key, examples)}")
        if type(value) is not type(examples[key]):
            raise UsageError(f"{where}: `{key}` must be a {type(examples[key]).__name__}.")
    for key in set(required) - set(entry):
        raise UsageError(f"{where}: `{key}` is missing.")


def match(finding: Finding, verdict: Verdict, known: Iterable[KnownFinding]) -> KnownFinding | None:
    for each in known:
        if each.affects(verdict.torch_version) and any(m.matches(finding, verdict) for m in each.match):
            return each
    return None


def recognise(verdict: Verdict, known: list[KnownFinding], with_torch_pass: Callable[[str], Verdict]) -> None:
    """Name the findings that are known.

    Another pass's fault can look just like a bug in torch's pass. So under another pass such a match counts
    only if torch's pass shows the same known finding on the same case.
    """
    control = functools.cache(with_torch_pass)
    for finding in verdict.findings:
        entry = match(finding, verdict, known)
        if entry and entry.in_torch and finding.depth != "trace" and not verdict.settings.uses_torch_pass:
            entry = entry if _torch_shows_it_too(finding, entry, control(finding.depth)) else None
        finding.known = entry.name if entry else None


def _torch_shows_it_too(finding: Finding, entry: KnownFinding, control: Verdict) -> bool:
    same = [each for each in control.findings if each.check == finding.check and match(each, control, [entry])]
    if finding.depth == "partition":
        return any(each.seen == finding.seen for each in same)
    # Where torch's pass fails before Inductor, it has nothing to say against the match.
    return bool(same) or any(each.check == "runs" and each.depth == "partition" for each in control.findings)


def combinations_to_avoid(known: Iterable[KnownFinding], torch_version: str) -> list[list[str]]:
    return [combination for each in known if each.affects(torch_version) for combination in each.avoid]
