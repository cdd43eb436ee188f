"""How far a campaign has come, and what it has found."""

from dataclasses import dataclass, field

from harness.core.findings import Coverage, Finding, Verdict, coverage_of
from harness.core.names import Depth
from harness.core.settings import Flags

MAX_OPS = 40  # a generated program starts no statement after this many


@dataclass(frozen=True)
class Kept:
    """A program that reached a part of Inductor in a new way."""

    program: int
    source: str


@dataclass
class Progress:
    seed: int
    flags: Flags
    torch_version: str
    uses_known: bool = True
    max_ops: int = MAX_OPS
    programs: int = 0  # all before this index are done
    through_inductor: int = 0
    discarded: int = 0
    last_discard: str = ""
    regions: int = 0
    seconds: float = 0.0
    pairs: dict[str, int] = field(default_factory=dict)  # "first second": programs with both features
    counts: dict[str, int] = field(default_factory=dict)  # of each group
    uses_antidotes: bool = False  # not in a campaign that the first release began
    coverage: Coverage = field(default_factory=coverage_of)
    skipped: int = 0  # programs whose kernels Triton's interpreter could not run
    spoilt: int = 0  # programs that only an antidote made fail
    corpus: list[str] = field(default_factory=list)  # as it was at the start, so that the campaign can resume
    entries: dict[str, int] = field(default_factory=dict)  # programs checked through each entry point
    digests: dict[str, str] = field(default_factory=dict)  # of the code under test: torch, and what the flags name
    undecided: int = 0  # programs with no finding, none of whose values or gradients could be judged
    commit: str = ""  # torch's
    base: str = ""  # the version and commit of what --base names
    notes: list[str] = field(default_factory=list)
    weights: dict[str, float] = field(default_factory=dict)  # of the sources that --source names
    sources: dict[str, int] = field(default_factory=dict)  # programs from each
    reached: dict[str, list[str]] = field(default_factory=dict)  # parts of Inductor, each with its kinds of operands
    parts: list[str] = field(default_factory=list)  # all that there are to reach
    kept: list[Kept] = field(default_factory=list)


@dataclass(eq=False)
class Group:
    """The findings that seem to have one cause, with the smallest example so far."""

    name: str
    symptom: str
    essentials: list[str]
    finding: Finding
    verdict: Verdict
    source: str
    ops: int
    program: int  # the index of the first program that showed it
    seconds: float  # into the campaign
    count: int = 1
    shrunk: bool = False
    repeats: bool | None = None  # in a fresh process
    notes: list[str] = field(default_factory=list)
    triage_seconds: float = 0.0  # to repeat, blame and shrink it
    origin: str = ""  # the name of its program's source
    is_from_history: bool = False  # an earlier campaign found it

    @property
    def fails_the_run(self) -> bool:
        if self.is_from_history:
            return False
        return not (self.finding.known if self.finding.on_base is None else self.finding.on_base)

    @property
    def is_understood(self) -> bool:
        """Otherwise its features say nothing about its cause, and it might swallow another bug."""
        return self.shrunk or bool(self.finding.known) or self.finding.may_be_known

    @property
    def suspect(self) -> str | None:
        """Where that is what the group goes by."""
        is_new = self.shrunk and not (self.finding.known or self.finding.may_be_known)
        return (
            self.finding.suspect
            if is_new and self.finding.depth == Depth.INDUCTOR and not self.finding.raised
            else None
        )

    def explains(self, symptom: str, present: set[str]) -> bool:
        goes_by_features = self.is_understood and not self.suspect
        return goes_by_features and self.symptom == symptom and present.issuperset(self.essentials)


def kind_of_part(name: str) -> str:
    prefix = name.partition(".")[0]
    return prefix if prefix in ("lowering", "decomposition") else "rewrite rule"


@dataclass(frozen=True)
class Reach:
    """Of one kind of part of Inductor."""

    kind: str
    reached: list[str]
    not_reached: list[str]

    @property
    def total(self) -> int:
        return len(self.reached) + len(self.not_reached)


def reach_of(progress: Progress) -> list[Reach]:
    reaches = {kind: Reach(kind, [], []) for kind in ("rewrite rule", "decomposition", "lowering")}
    for part in progress.parts:
        reach = reaches[kind_of_part(part)]
        (reach.reached if part in progress.reached else reach.not_reached).append(part)
    return list(reaches.values()) if progress.parts else []
