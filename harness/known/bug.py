"""One of torch's bugs, as its folder describes it: `entry.toml`, `case.py`, and perhaps `antidote.py`."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.files import read_toml
from harness.core.findings import Finding, Verdict
from harness.core.names import Depth, Stage, Way
from harness.core.settings import Flags, Job
from harness.core.sources import constant_in
from harness.core.traits import Trait, all_hold
from harness.core.validation import load, one_of
from harness.core.versions import includes_the_fix, release
from harness.known.applying import switching_off

BUGS = Path(__file__).with_name("bugs")


@dataclass(frozen=True)
class Bug:
    """docs/developing.md explains the keys."""

    name: str
    symptom: str
    cause: str
    stage: str
    standing: str = "general"
    silent: bool = False
    since: str = ""
    fixed_in: str = ""
    report: str = ""
    reference: str = ""
    config: str = ""
    error: str = ""
    hangs_during: str = ""
    signs: list[str] = field(default_factory=list)
    avoid: list[list[str]] = field(default_factory=list)
    hides_others: bool = True
    broad: bool = False
    antidote_of: str = ""
    without: str = ""
    bypasses: dict[str, list[str]] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return BUGS / self.name

    @property
    def cases(self) -> list[Path]:
        """`case.py` comes first, and then the other ways to it."""
        return sorted(self.folder.glob("case*.py"))

    @property
    def depth(self) -> Depth:
        """The cheapest at which it shows."""
        return max(Depth.TRACE, next(each for each in Depth if each.stage == self.stage))

    @functools.cached_property
    def antidote(self) -> str:
        """As MODULE:NAME, if it has one."""
        if self.without:
            return switching_off(self.without)
        owner = self.antidote_of or self.name
        return f"harness.known.bugs.{owner}.antidote:{owner}" if (BUGS / owner / "antidote.py").exists() else ""

    @property
    def has_signs(self) -> bool:
        return bool(self.signs or self.error or self.hangs_during)

    @property
    def has_a_broad_antidote(self) -> bool:
        return self.broad or bool(self.without)

    @property
    def is_known_by_its_first_wrong_op(self) -> bool:
        return any(Trait.FIRST_WRONG_ON_ZEROS in each for each in self.signs)

    def lies_in(self, reached: Iterable[str]) -> bool:
        """Whether its antidote goes round one of these parts of Inductor, named as in `Verdict.reached`."""
        ours: set[str] = set()
        for name in self.bypasses:
            if name.startswith("aten."):
                ours |= {f"{kind}.{name.split('.')[1]}" for kind in ("decomposition", "lowering")}
            else:
                ours.add(name.rpartition("fx_passes.")[2].replace(":", "."))
        parts = [each.partition(" ")[0] for each in reached]
        return any(part in ours or part.partition(".")[0] in ours for part in parts)

    def job_for(self, case: Path) -> Job:
        """No deeper than it needs, and with only the plain calls unless it says otherwise."""
        source = Job.from_file(case, Flags()).source
        depth = constant_in(source, "DEPTH") or max(Depth.PARTITION, self.depth)
        return Job(source, Flags(depth=depth), ways=tuple(Way) if constant_in(source, "EVERY_CALL") else ())

    def is_fixed_in(self, torch_version: str) -> bool:
        return bool(self.fixed_in) and includes_the_fix(torch_version, self.fixed_in)

    def is_expected_in(self, torch_version: str) -> bool:
        return release(torch_version) >= release(self.since) and not self.is_fixed_in(torch_version)

    def has_its_signs(self, finding: Finding, verdict: Verdict) -> bool:
        """That says what to try first. It does not make the finding this bug."""
        if finding.kind == "hang" or self.hangs_during:
            return finding.kind == "hang" and finding.message.endswith(f"during {self.hangs_during}.")
        if finding.depth < self.depth or not all_hold(self.signs, {*finding.traits, *verdict.traits}):
            return False
        if finding.raised:
            return bool(self.error and re.search(self.error, f"{finding.message} {finding.seen}"))
        return self.silent or bool(self.antidote and self.signs)


@functools.cache
def torchs_bugs() -> dict[str, Bug]:
    return {path.parent.name: read_bug(path) for path in sorted(BUGS.glob("*/entry.toml"))}


def read_bug(path: Path) -> Bug:
    table = read_toml(path)
    try:
        bug = load(Bug, {**table, "name": path.parent.name}, "key")
        one_of("stage", bug.stage, list(Stage))
        re.compile(bug.error)
    except (UsageError, re.error) as error:
        raise UsageError(f"{path}: {error}") from None
    return bug
