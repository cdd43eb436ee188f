"""Which known finding a finding is: the one whose antidote cures it or, with none, in whose place it is raised."""

from dataclasses import replace

from harness.core.errors import UsageError
from harness.core.findings import DEATHS, Doubt, Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import Job
from harness.known.bug import Bug
from harness.known.lists import Known
from harness.known.probing import is_an_antidotes_error
from harness.triage.evidence import Evidence, alike
from harness.triage.fewest import fewest
from harness.triage.lab import Lab, antidotes_of

_CUT_SHORT = "because others fail already"  # in a note
_ABOUT_THE_CUT = {("regions", "split"), ("memory", "peak")}


def name_known(verdict: Verdict, job: Job, lab: Lab, known: Known, thorough: bool = True) -> Verdict:
    """It also adds the findings that show once the known ones are cured.

    Unless it is `thorough`, an antidote is tried only if the finding has its bug's signs.
    """
    if verdict.findings:
        _Naming(verdict, job, lab, known, thorough).run()
    return verdict


class _Naming:
    def __init__(self, verdict: Verdict, job: Job, lab: Lab, known: Known, thorough: bool) -> None:
        self.verdict, self.job, self.lab, self.known, self.thorough = verdict, job, lab, known, thorough
        self.version = verdict.torch_version
        # What is still there with an antidote on has another cause.
        bugs = [each for each in known.bugs if each.antidote not in job.antidotes]
        self.bugs = sorted(bugs, key=lambda each: (not each.is_expected_in(self.version), -len(each.signs)))
        self.evidence = Evidence(verdict, job, lab, self.bugs)
        self.cures: list[str] = []  # the antidotes of what has been named

    def run(self) -> None:
        for finding in sorted(self.verdict.findings, key=lambda each: each.depth):
            if finding.known or finding.recipe:  # an earlier naming has dealt with it
                continue
            finding.antidotes = list(self.job.antidotes)
            if finding.place and finding.place.in_a_pass:  # one of the user's own
                self._as_own(finding)
            else:
                self._name(finding)
        if self.cures:
            self._look_behind()

    def _name(self, finding: Finding) -> None:
        if bug := self.evidence.bug_in_whose_place(finding, self.verdict):
            _settle(finding, bug, self.evidence.doubt_about(bug, finding))
        signed = [each for each in self.bugs if each.has_signs and each.has_its_signs(finding, self.verdict)]
        likely = self._nearest_first(finding, [*self.evidence.proven, *signed])
        # Each try compiles the case. The likeliest nearly always cures a known bug, and all at once rule the rest out.
        if finding.known or self._by_one_of(finding, likely[:1], only_if_just_like=True) or self._as_own(finding):
            return
        others = [each for each in self.bugs if each.depth <= finding.depth and not each.hangs_during]
        others = self._nearest_first(finding, others) if self.thorough and finding.kind not in DEATHS else []
        candidates = self._usable([*likely, *others])
        has_a_cure = candidates and self.evidence.is_cured(finding, antidotes_of(candidates), is_likely=True)
        if not (has_a_cure and (self._by_one_of(finding, likely) or self._by_the_fewest_of(finding, candidates))):
            self._by_its_symptom(finding, self._nearest_first(finding, signed))

    def _usable(self, bugs: list[Bug]) -> list[Bug]:
        if self.thorough:
            self.lab.usable(self.known.bugs, self.job.flags)  # which finds those that raise only once they are called
        return [each for each in bugs if each.antidote and not self.lab.fit_of(each, self.job.flags).stale]

    def _nearest_first(self, finding: Finding, bugs: list[Bug]) -> list[Bug]:
        def distance(bug: Bug) -> tuple[bool, ...]:
            is_expected, is_reached = bug.is_expected_in(self.version), bug.lies_in(self.verdict.reached)
            return not is_expected, bug.depth != finding.depth, not is_reached, bug.has_a_broad_antidote

        return sorted({each.name: each for each in bugs}.values(), key=distance)

    def _by_one_of(self, finding: Finding, bugs: list[Bug], only_if_just_like: bool = False) -> bool:
        """Where several antidotes cure it, it is the bug whose own case fails in the same way."""
        unlike = []
        for bug in bugs:
            fits = bug.antidote and not self.lab.fit_of(bug, self.job.flags).stale
            if fits and self.evidence.is_cured(finding, [bug.antidote], bug.has_its_signs(finding, self.verdict)):
                if not self.evidence.is_just_like(bug, finding):
                    unlike.append(bug)
                elif self._take_the_cure(finding, [bug]):
                    return True
        return not only_if_just_like and any(self._take_the_cure(finding, [bug]) for bug in unlike)

    def _by_the_fewest_of(self, finding: Finding, candidates: list[Bug]) -> bool:
        """One antidote may cure it by chance, and another as its cause."""
        while needed := fewest(candidates, lambda some: self.evidence.is_cured(finding, antidotes_of(some))):
            if self._take_the_cure(finding, needed):
                return True
            candidates = [each for each in candidates if each not in needed]
        return False

    def _as_own(self, finding: Finding) -> bool:
        for entry in self.known.own:
            antidote = entry.antidote_for(self.version)
            is_likely = entry.matches(finding, self.verdict) and antidote not in self.job.antidotes
            if is_likely and (not antidote or self.evidence.is_cured(finding, [antidote], is_likely)):
                finding.known, finding.resembles, finding.doubt = entry.name, None, None
                self.cures += filter(None, [antidote])
                return True
        return False

    def _by_its_symptom(self, finding: Finding, signed: list[Bug]) -> None:
        for bug in signed:
            is_a_candidate = bug.is_expected_in(self.version) and not (bug.hangs_during or finding.may_be_known)
            if is_a_candidate and (doubt := self.evidence.doubt_about_the_symptom(bug, finding)):
                _settle(finding, bug, doubt)

    def _take_the_cure(self, finding: Finding, bugs: list[Bug]) -> bool:
        doubts = [(bug, self.evidence.doubt_about_the_cure(bug, finding)) for bug in bugs]
        _settle(finding, *max(doubts, key=lambda each: (each[1] is not None, each[1] not in (None, Doubt.EDITED))))
        if is_taken := bool(finding.known) or finding.may_be_known:
            self.cures += antidotes_of(bugs)
            self.evidence.proven += bugs
        return is_taken

    def _look_behind(self) -> None:
        """With every depth and every way of calling, which the known findings may have cut short."""
        job, notes = (
            replace(self.job, antidotes=tuple(dict.fromkeys([*self.job.antidotes, *self.cures]))),
            self.verdict.notes,
        )
        try:
            behind = name_known(self.evidence.examine(job), job, self.lab, self.known, self.thorough)
        except UsageError as error:
            notes.append(f"Nothing was looked for behind the known findings. With their antidotes: {error}")
            return
        notes[:] = [each for each in notes if _CUT_SHORT not in each] + [
            each for each in behind.notes if _CUT_SHORT in each
        ]
        for finding in behind.findings:
            is_reported = any(alike(each, finding) and each.known == finding.known for each in self.verdict.findings)
            if is_an_antidotes_error(finding):
                notes.append(f"An antidote is stale, so other bugs may hide behind it ({finding.seen}).")
            elif (finding.way or not finding.known) and not (is_reported or self._is_the_cures_doing(finding)):
                finding.ops = []  # they are those of other graphs
                finding.recipe = finding.recipe or behind.recipe
                self.verdict.findings.append(finding)

    def _is_the_cures_doing(self, finding: Finding) -> bool:
        """An antidote for the pass cuts the regions itself, and answers for how many there are and how large."""
        cuts = any(bug.depth == Depth.PARTITION for bug in self.evidence.proven)
        return cuts and (finding.check, finding.kind) in _ABOUT_THE_CUT


def _settle(finding: Finding, bug: Bug, doubt: Doubt | None) -> None:
    if not doubt:
        finding.known, finding.resembles, finding.doubt = bug.name, None, None
    elif not finding.resembles or doubt in (Doubt.STALE, Doubt.EDITED):
        finding.resembles, finding.doubt = bug.name, doubt
