"""Known findings: bugs that are already understood, as data."""

import functools
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.findings import Finding, Verdict
from harness.core.names import Depth
from harness.core.traits import Trait
from harness.core.validation import load
from harness.core.versions import NEWEST, release
from harness.triage.spelling import names_that_never_match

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
    where: str = ""  # a regular expression for the place that raises, as FILE:FUNCTION

    def __post_init__(self) -> None:
        if not (self.text or self.traits or self.where):
            raise UsageError("A match needs `text`, `traits` or `where`, or it would swallow other bugs.")
        for key in ("text", "where"):
            try:
                re.compile(getattr(self, key))
            except re.error as error:
                raise UsageError(f"`{key}` is not a regular expression ({error}).") from None

    def matches(self, finding: Finding, verdict: Verdict, by_place: bool = True) -> bool:
        present = {*finding.traits, *verdict.traits}
        return (
            finding.check in self.checks
            and (not self.kinds or finding.kind in self.kinds)
            and (not self.depth or finding.depth == self.depth)
            and re.search(self.text, f"{finding.message} {finding.seen}") is not None
            and (not (self.where and by_place) or re.fullmatch(self.where, finding.where) is not None)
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
    case: str = ""  # a file in suites/regressions/ or in a folder of it; by default the name
    versions: list[str | float] = field(default_factory=list)  # none means all
    silent: bool = False  # a wrong result and no error
    reference: str = ""  # what harness.reference does about it
    report: str = ""  # the public report
    avoid: list[Any] = field(default_factory=list)  # combinations of generator features that lead to it
    in_torch: bool = False  # a bug of torch's, not of a user's pass
    antidote: str = ""  # as MODULE:NAME, a function that gives a context in which the cause is cured
    shown_on: list[str] = field(default_factory=list)  # the versions for `antidote` and `where`; none means all
    hides_others: bool = True  # if not, campaigns leave its antidote off, so that they test what users run
    standing: str = ""  # for the list of bugs: regional, general, unspecified or recipe

    def antidote_for(self, torch_version: str) -> str:
        return self.antidote if self.is_shown_on(torch_version) and self.affects(torch_version) else ""

    def case_in(self, regressions: Path) -> Path:
        sorted_by_subject = (path for path in regressions.glob(f"*/{self.case}") if "/" not in self.case)
        return next(sorted_by_subject, regressions / self.case)

    def how_it_is_known(self) -> str:
        """Nothing, if by symptom and traits alone."""
        if self.antidote:
            return "its antidote"
        if all(matcher.where for matcher in self.match):
            return "the place that raises"
        by_op = all(Trait.FIRST_WRONG_ON_ZEROS in " ".join(matcher.traits) for matcher in self.match)
        return "its first wrong op" if by_op else ""

    def is_shown_on(self, torch_version: str) -> bool:
        """On this very version. On any other, torch's insides may differ, and only the symptom is left to go by."""
        return not self.shown_on or ".".join(map(str, release(torch_version))) in self.shown_on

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
    theirs = from_table(table, path)
    for entry in theirs:
        for matcher in entry.match:
            for problem in names_that_never_match(matcher.checks, matcher.kinds, matcher.depth, matcher.traits):
                warnings.warn(f"{path}, known finding {entry.name!r}: {problem}", stacklevel=2)
    return [*builtin(), *theirs]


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


def matching(finding: Finding, verdict: Verdict, known: Iterable[KnownFinding]) -> Iterator[KnownFinding]:
    """Those whose symptom it has. That alone does not make it one of them."""
    for each in known:
        by_place = each.is_shown_on(verdict.torch_version)
        if each.affects(verdict.torch_version) and any(one.matches(finding, verdict, by_place) for one in each.match):
            yield each


def antidotes_of(known: Iterable[KnownFinding], torch_version: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (each.antidote_for(torch_version) for each in known))))


def combinations_to_avoid(known: Iterable[KnownFinding], torch_version: str) -> list[list[str]]:
    return [combination for each in known if each.affects(torch_version) for combination in each.avoid]


def needs_confirming(verdict: Verdict, known: Iterable[KnownFinding], antidotes: tuple[str, ...]) -> bool:
    """Of a case that ran with others, which share Dynamo's state and one build of their kernels.

    A known finding is only counted, and its first example is confirmed when its group is made. But what Inductor
    does under another pass is known only once torch's pass has shown it too.
    """
    known = [each for each in known if each.antidote_for(verdict.torch_version) not in antidotes]
    for finding in verdict.findings:
        needs_a_control = finding.depth == Depth.INDUCTOR and not verdict.settings.uses_torch_pass
        if needs_a_control or not any(matching(finding, verdict, known)):
            return True
    return False
