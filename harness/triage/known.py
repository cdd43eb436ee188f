"""Known findings: bugs that are already understood, as data."""

import functools
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.findings import Finding, Verdict
from harness.core.names import CHECKS, Depth
from harness.core.validation import load, one_of
from harness.core.versions import NEWEST, release

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT = 1
BUILTIN = Path(__file__).with_name("known_findings.toml")


@dataclass(frozen=True)
class Matcher:
    """A symptom, and the traits of the program that cause it. Everything that is given must hold."""

    checks: list[str]
    kinds: list[str] = field(default_factory=list)
    depth: str = ""
    text: str = ""  # a regular expression, searched in the message and in what was seen
    traits: list[str] = field(default_factory=list)  # a|b for either, !a for not

    def __post_init__(self) -> None:
        for check in self.checks:
            one_of("check", check, CHECKS)
        if not (self.text or self.traits):
            raise UsageError("A match needs `text` or `traits`, or it would swallow other bugs.")
        try:
            re.compile(self.text)
        except re.error as error:
            raise UsageError(f"`text` is not a regular expression ({error}).") from None

    def matches(self, finding: Finding, verdict: Verdict) -> bool:
        present = {*finding.traits, *verdict.traits}
        return (
            finding.check in self.checks
            and (not self.kinds or finding.kind in self.kinds)
            and (not self.depth or finding.depth == self.depth)
            and re.search(self.text, f"{finding.message} {finding.seen}") is not None
            and all(_holds(condition, present) for condition in self.traits)
        )


def _holds(condition: str, present: set[str]) -> bool:
    found = not present.isdisjoint(condition.lstrip("!").split("|"))
    return not found if condition.startswith("!") else found


@dataclass(frozen=True)
class KnownFinding:
    name: str
    match: list[Matcher]
    symptom: str = ""
    cause: str = ""
    stage: str = ""
    case: str = ""  # a file in suites/regressions/; by default the name
    versions: list[str | float] = field(default_factory=list)  # none means all
    silent: bool = False  # a wrong result and no error
    reference: str = ""  # what harness.reference does about it
    report: str = ""  # the public report
    avoid: list[Any] = field(default_factory=list)  # combinations of generator features that lead to it
    in_torch: bool = False  # a bug of torch's, not of a user's pass

    def affects(self, torch_version: str) -> bool:
        version = min(release(torch_version), NEWEST)
        return not self.versions or ".".join(map(str, version)) in map(str, self.versions)


@functools.cache
def builtin() -> list[KnownFinding]:
    return from_table(read_toml(BUILTIN), BUILTIN, in_torch=True)


def everything(folder: Path | None = None) -> list[KnownFinding]:
    """Ours, and those of the nearest pyproject.toml."""
    path = project_file(folder or Path.cwd())
    if path is None:
        return list(builtin())
    table = read_toml(path).get("tool", {}).get("regional-harness", {})
    return [*builtin(), *from_table(table, path)]


def project_file(folder: Path) -> Path | None:
    candidates = (each / "pyproject.toml" for each in (folder, *folder.parents))
    return next((path for path in candidates if path.is_file()), None)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None


@dataclass(frozen=True)
class _Table:
    format: int = FORMAT
    known: list[Any] = field(default_factory=list)


def from_table(table: Mapping[str, Any], path: Path, in_torch: bool = False) -> list[KnownFinding]:
    where = str(path)
    try:
        written = load(_Table, table, "key")
        if written.format != FORMAT:
            raise UsageError(f"It has known findings of format {written.format}; this release reads {FORMAT}.")
        found = []
        for entry in written.known:
            where = f"{path}, known finding {entry.get('name', '') if isinstance(entry, dict) else entry!r}"
            known = load(KnownFinding, entry, "key", {Matcher: lambda each: load(Matcher, each, "key")})
            found.append(replace(known, case=known.case or f"{known.name}.py", in_torch=known.in_torch or in_torch))
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None
    return found


def match(finding: Finding, verdict: Verdict, known: Iterable[KnownFinding]) -> KnownFinding | None:
    for each in known:
        if each.affects(verdict.torch_version) and any(m.matches(finding, verdict) for m in each.match):
            return each
    return None


def recognise(verdict: Verdict, known: list[KnownFinding], with_torch_pass: Callable[[Depth], Verdict]) -> None:
    """Name the findings that are known.

    Another pass's fault can look just like a bug in torch's pass. So under another pass such a match counts
    only if torch's pass shows the same known finding on the same case.
    """
    control = functools.cache(with_torch_pass)
    for finding in verdict.findings:
        entry = match(finding, verdict, known)
        if entry and entry.in_torch and finding.depth != Depth.TRACE and not verdict.settings.uses_torch_pass:
            entry = entry if _torch_shows_it_too(finding, entry, control(finding.depth)) else None
        finding.known = entry.name if entry else None


def _torch_shows_it_too(finding: Finding, entry: KnownFinding, control: Verdict) -> bool:
    same = [each for each in control.findings if each.check == finding.check and match(each, control, [entry])]
    if finding.depth == Depth.PARTITION:
        return any(each.seen == finding.seen for each in same)
    # Where torch's pass fails before Inductor, it has nothing to say against the match.
    return bool(same) or any(each.check == "runs" and each.depth == Depth.PARTITION for each in control.findings)


def combinations_to_avoid(known: Iterable[KnownFinding], torch_version: str) -> list[list[str]]:
    return [combination for each in known if each.affects(torch_version) for combination in each.avoid]


def needs_confirming(verdict: Verdict, known: Iterable[KnownFinding]) -> bool:
    """Of a case that ran with others, which share Dynamo's state and one build of their kernels.

    A known finding is only counted, and its first example is confirmed when its group is made. But what Inductor
    does under another pass is known only once torch's pass has shown it too.
    """
    for finding in verdict.findings:
        needs_a_control = finding.depth == Depth.INDUCTOR and not verdict.settings.uses_torch_pass
        if needs_a_control or not match(finding, verdict, known):
            return True
    return False
