"""What the rules make of a run."""

from dataclasses import dataclass, field
from typing import Any

from harness.core.graphs import Graph, UntracedOp
from harness.core.names import Depth, Stage, Way, Word
from harness.core.recipe import Probe, Recipe
from harness.core.settings import Settings

# Kinds of the rule `runs` in which the process does not live to tell.
DEATHS = ("crash", "hang", "memory")
NUMBERS_DIFFER = ("number", "not finite", "bias", "sign of zero", "random state")  # kinds
_ABOUT_WHAT_IS_COMPUTED = ("runs", "values", "gradients", "effects", "random", "repeat", "collectives")


class Doubt(Word):
    """Why a finding only resembles one of torch's bugs."""

    NOT_CURED = "that bug's antidote does not cure it"
    ELSEWHERE = "it does not arise as in that bug's case"
    BY_CHANCE = "that bug's antidote cures it, but its case fails in another way"
    OTHER_PASS = "torch's own pass does not show it on this case"
    FIXED = "that bug is listed as fixed in this version, so this is a regression"
    STALE = "that bug's antidote does not work on this torch"
    EDITED = "that bug's antidote cures it, but by going round source that has been edited"


@dataclass(frozen=True)
class Advice:
    """What the list of torch's bugs says of one."""

    cause: str
    report: str = ""
    fixed_in: str = ""
    ways_round: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class GraphBreak:
    reason: str
    line: str  # the user's
    hints: list[str]  # Dynamo's


@dataclass(frozen=True)
class Narrowing:
    """A marking under which a case holds."""

    holds: bool
    unmarked: list[str] = field(default_factory=list)  # modules, and lines
    share: float = 1.0  # of the marked ops, that is still compiled
    why_not: str = ""

    def __str__(self) -> str:
        if not self.unmarked:
            return (
                "It holds as it is marked." if self.holds else f"No marking helps: {self.why_not or 'it is undecided'}."
            )
        rest = "it holds" if self.holds else f"the pass and Inductor do no harm, but {self.why_not}"
        names = ", ".join(self.unmarked)
        return f"Leave {names} unmarked. Then {int(100 * self.share)}% of the marked ops are compiled, and {rest}."


@dataclass(frozen=True)
class WrongValue:
    """Which result a finding is about."""

    name: str
    call: int = 0
    index: tuple[int, ...] | None = None  # the worst element, where numbers differ
    allowed: float = 0.0  # that element's error


@dataclass(frozen=True)
class Raised:
    traceback: str
    where: str = ""  # the file and function that raised
    call: int = 0


@dataclass(frozen=True)
class PlaceInPipeline:
    passes_before: int
    in_a_pass: bool  # and not in the compiler
    exact: bool = True
    in_torchs_pass: bool = False


@dataclass
class Finding:
    check: str  # the rule
    kind: str  # the way in which it was broken
    depth: Depth  # the cheapest run that showed it
    message: str
    expected: str = ""
    seen: str = ""
    ops: list[tuple[int, int]] = field(default_factory=list)  # (graph, op index)
    traits: list[str] = field(default_factory=list)  # facts about this finding, for known-finding matchers
    details: dict[str, Any] = field(default_factory=dict)  # only in what earlier releases stored
    stage: Stage | None = None
    known: str | None = None
    repro: str | None = None
    title: str = ""  # in torch's words, for an issue
    line: str = ""  # of the op that it is about
    first_region: str = ""  # the first at which values differ
    value: WrongValue | None = None
    raised: Raised | None = None
    probe: Probe | None = None
    way: Way | None = None  # of calling, if the plain calls do not show it
    antidotes: list[str] = field(default_factory=list)  # those that must be on for it to show, each as MODULE:NAME
    culprit: str | None = None  # under a pipeline: the first pass after which it shows
    place: PlaceInPipeline | None = None
    resembles: str | None = None  # one of torch's bugs, which it has not been shown to be
    doubt: Doubt | None = None
    advice: Advice | None = None  # about the bug that it is, or resembles
    on_base: bool | None = None  # whether the torch that --base names has it too
    recipe: Recipe | None = None  # if it comes from another run than its verdict
    suspect: str | None = None  # the smallest part of torch whose switching off cures it
    suspect_at: str = ""  # as FILE:LINE
    needs_mark: bool | None = None  # false if plain torch.compile shows it too
    graph_breaks: list[GraphBreak] = field(default_factory=list)  # that may have cost it its marks

    @property
    def call(self) -> int:
        return self.value.call if self.value else self.raised.call if self.raised else 0

    @property
    def may_be_known(self) -> bool:
        """It is just like the bug that it resembles, and this torch does not let the antidote decide."""
        return self.doubt in (Doubt.STALE, Doubt.EDITED)

    @property
    def spoils_results(self) -> bool:
        """Results are wrong, or there are none. Other findings cost speed or memory."""
        return self.check in _ABOUT_WHAT_IS_COMPUTED and self.kind != "compiles again"

    @property
    def where(self) -> str:
        return self.raised.where if self.raised else ""


def death_as_a_finding(kind: str, how: str, activity: str, depth: Depth) -> Finding:
    message = f"The process {how} during {activity}."
    return Finding("runs", kind, depth, message, "a result, as in eager", how, title=f"The process {how}")


@dataclass(frozen=True)
class Skipped:
    """Something that a rule could not judge."""

    check: str
    reason: str
    elements: int = 0  # of results, if it is about those

    def __str__(self) -> str:
        return f"{self.check}: {self.reason}"


@dataclass(frozen=True)
class Note:
    """Something that a rule noticed, and that is no fault."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Judged:
    """How many of the things that a rule is about it could judge."""

    check: str
    judged: int
    total: int
    ops: frozenset[tuple[int, int]] = frozenset()  # (graph, op index) of those judged, where the things are ops


Coverage = dict[str, dict[str, int]]  # for each rule that counts, `judged` and `total`


def coverage_of(*parts: Coverage) -> Coverage:
    """Their sum."""
    total = {check: {"judged": 0, "total": 0} for check in ("marks", "values", "gradients")}
    for part in parts:
        for check, counts in part.items():
            earlier = total.get(check, {})
            total[check] = {key: earlier.get(key, 0) + count for key, count in counts.items()}
    return total


def least_of(parts: list[Coverage]) -> Coverage:
    """Where several runs must each be judged, a result counts if all were."""
    least: Coverage = {}
    for part in parts:
        for check, counts in part.items():
            least[check] = min(least.get(check, counts), counts, key=lambda each: each["judged"])
    return least


@dataclass
class Verdict:
    settings: Settings
    torch_version: str
    findings: list[Finding] = field(default_factory=list)
    graphs: list[Graph] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # each Note and Skipped, as text
    traits: list[str] = field(default_factory=list)  # facts about the whole case
    outputs: int = 0  # how many values it returns
    recipe: Recipe | None = None
    coverage: Coverage = field(default_factory=coverage_of)
    untraced: list[UntracedOp] = field(default_factory=list)
    source_lines: dict[str, str] = field(default_factory=dict)  # the text of each op's line
    spoilt_by_antidotes: bool = False  # in a campaign; this is the verdict without those that it does not need
    unjudged_elements: int = 0  # of the first call's results
    narrowing: Narrowing | None = None  # if it was asked for
    reached: list[str] = field(default_factory=list)  # parts of Inductor with their operands, in a batch of cases

    @property
    def holds(self) -> bool:
        return not (self.findings or self.undecided or self.kernels_skipped)

    @property
    def undecided(self) -> str:
        """What there is, and none of which could be judged."""
        if not any(counts["judged"] for counts in self.coverage.values()):
            return "nothing could be judged"
        counts = {check: self.coverage[check] for check in ("values", "gradients")}
        unseen = [check for check, each in counts.items() if each["total"] and not each["judged"]]
        return f"none of its {' or '.join(unseen)} could be judged" if unseen else ""

    @property
    def judged_in_part(self) -> bool:
        return bool(self.unjudged_elements) or any(each["judged"] < each["total"] for each in self.coverage.values())

    @property
    def kernels_skipped(self) -> bool:
        return "kernels" in self.coverage and self.coverage["kernels"]["judged"] < self.coverage["kernels"]["total"]

    @property
    def ways(self) -> tuple[Way, ...]:
        """Those that a control run needs in order to show these findings."""
        if any(finding.kind in DEATHS for finding in self.findings):
            return tuple(Way)  # a process that died cannot say which it was in
        return tuple({finding.way for finding in self.findings if finding.way})

    def count(self, *roles: str) -> int:
        """How many regions were compiled, in graphs of these roles or in all."""
        return sum(len(graph.regions) for graph in self.graphs if not roles or graph.role in roles)
