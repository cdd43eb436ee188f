"""The known findings that users list in their pyproject.toml."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from harness.core.errors import UsageError
from harness.core.findings import Finding, Verdict
from harness.core.migrations import antidote_today
from harness.core.traits import all_hold
from harness.core.validation import load
from harness.core.versions import NEWEST, release
from harness.known.applying import switching_off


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

    def matches(self, finding: Finding, verdict: Verdict, by_place: bool) -> bool:
        return (
            finding.check in self.checks
            and (not self.kinds or finding.kind in self.kinds)
            and (not self.depth or finding.depth == self.depth)
            and re.search(self.text, f"{finding.message} {finding.seen}") is not None
            and (not (self.where and by_place) or re.fullmatch(self.where, finding.where) is not None)
            and all_hold(self.traits, {*finding.traits, *verdict.traits})
        )


@dataclass(frozen=True)
class KnownFinding:
    """docs/known-findings.md explains the keys."""

    name: str
    match: list[Matcher]
    antidote: str = ""
    without: str = ""
    versions: list[str | float] = field(default_factory=list)
    shown_on: list[str] = field(default_factory=list)
    hides_others: bool = True
    case: str = ""
    avoid: list[Any] = field(default_factory=list)
    symptom: str = ""
    cause: str = ""
    stage: str = ""
    silent: bool = False
    standing: str = ""
    reference: str = ""
    report: str = ""

    def matches(self, finding: Finding, verdict: Verdict) -> bool:
        by_place = self._is_shown_on(verdict.torch_version)
        has_the_symptom = any(each.matches(finding, verdict, by_place) for each in self.match)
        return has_the_symptom and self.is_expected_in(verdict.torch_version)

    def antidote_for(self, torch_version: str) -> str:
        return self.antidote if self._is_shown_on(torch_version) and self.is_expected_in(torch_version) else ""

    def is_expected_in(self, torch_version: str) -> bool:
        version = min(release(torch_version), NEWEST)
        return not self.versions or ".".join(map(str, version)) in map(str, self.versions)

    def _is_shown_on(self, torch_version: str) -> bool:
        return not self.shown_on or ".".join(map(str, release(torch_version))) in self.shown_on


def own_entry(table: object) -> KnownFinding:
    entry = load(KnownFinding, table, "key", {Matcher: lambda each: load(Matcher, each, "key")})
    if entry.antidote and entry.without:
        raise UsageError("Give `antidote` or `without`, and not both.")
    antidote = switching_off(entry.without) if entry.without else antidote_today(entry.antidote)
    return replace(entry, case=entry.case or f"{entry.name}.py", antidote=antidote)
