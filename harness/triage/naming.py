"""Which known finding a finding is: the one whose antidote cures it or, with none, in whose place it is raised."""

from collections.abc import Sequence
from dataclasses import replace

from harness.core.errors import UsageError
from harness.core.findings import DEATHS, NUMBERS_DIFFER, Doubt, Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import TORCH_PASSES, Job
from harness.known.bug import Bug
from harness.known.lists import Known
from harness.known.probing import Symptom, is_an_antidotes_error
from harness.triage.blame import at_depth
from harness.triage.fewest import fewest
from harness.triage.lab import Lab, antidotes_of

_ABOUT_RESULTS = ("runs", "values", "gradients", "effects", "repeat", "random", "layout")


def name_known(verdict: Verdict, job: Job, lab: Lab, known: Known, thorough: bool = True) -> Verdict:
    """It also adds the findings that show once the known ones are cured.

    Unless it is `thorough`, an antidote is tried only if the finding has its bug's signs.
    """
    if verdict.findings:
        Naming(verdict, job, lab, known, thorough).run()
    return verdict


def needed_for(verdict: Verdict, job: Job) -> Job:
    """Without the ways of calling that found nothing."""
    return replace(job, ways=tuple(way for way in job.ways if way in verdict.ways))


def with_torch_pass(job: Job, verdict: Verdict, depth: Depth) -> Job:
    return replace(job, flags=replace(job.flags, compiler=TORCH_PASSES[verdict.settings.marking], depth=depth))


class Naming:
    def __init__(self, verdict: Verdict, job: Job, lab: Lab, known: Known, thorough: bool) -> None:
        self.verdict, self.job, self.lab, self.known, self.thorough = verdict, job, lab, known, thorough
        self.version = verdict.torch_version
        # What is still there with an antidote on has another cause.
        bugs = [each for each in known.bugs if each.antidote not in job.antidotes]
        self.bugs = sorted(bugs, key=lambda each: (not each.is_expected_in(self.version), -len(each.signs)))
        self.cures: list[str] = []  # the antidotes of what has been named
        self._proven: list[Bug] = []
        self._controls: dict[Job, Verdict] = {}

    def run(self) -> None:
        for finding in sorted(self.verdict.findings, key=lambda each: each.depth):
            if not (finding.known or finding.recipe):  # or an earlier naming has dealt with it
                finding.antidotes = list(self.job.antidotes)
                self._name(finding)
        if self.cures:
            self._look_behind()

    def _name(self, finding: Finding) -> None:
        in_a_users_pass = bool(finding.place and finding.place.in_a_pass)
        bugs = [] if in_a_users_pass else self.bugs
        signed = [each for each in bugs if each.has_its_signs(finding, self.verdict)]
        if self._by_its_place(finding, signed):
            return
        pointed_to = [each for each in signed if each.signs or each.error or each.hangs_during]
        likely = self._nearest_first(finding, [*self._proven, *pointed_to])
        if self._by_one_of(finding, likely) or self._as_own(finding):
            return
        others = [each for each in bugs if each.depth <= finding.depth and not each.hangs_during]
        is_worth_it = self.thorough and finding.kind not in DEATHS
        if not (is_worth_it and self._by_any_of(finding, [*likely, *self._nearest_first(finding, others)])):
            self._by_its_symptom(finding, likely)

    def _nearest_first(self, finding: Finding, bugs: list[Bug]) -> list[Bug]:
        distinct = {each.name: each for each in bugs}.values()
        return sorted(distinct, key=lambda each: (not each.is_expected_in(self.version), each.depth != finding.depth))

    def _by_its_place(self, finding: Finding, signed: list[Bug]) -> bool:
        for bug in signed:
            is_told_apart = finding.raised or bug.is_known_by_its_first_wrong_op
            if is_told_apart and not bug.antidote and self._is_as_in_its_cases(finding, bug):
                self._settle(finding, bug, self._doubt_about(finding, bug))
                return bool(finding.known)
        return False

    def _by_one_of(self, finding: Finding, bugs: list[Bug]) -> bool:
        """Where several antidotes cure it, it is the bug whose own case fails in the same way."""
        unlike = []
        for bug in bugs:
            fits = bug.antidote and not self.lab.fit_of(bug, self.job.flags).stale
            if fits and self._is_cured(finding, [bug.antidote], bug.has_its_signs(finding, self.verdict)):
                is_like_it = (
                    self._follows_from(bug, finding) or bug.hangs_during or self._is_as_in_its_cases(finding, bug, True)
                )
                if not is_like_it:
                    unlike.append(bug)
                elif self._take_the_cure(finding, [bug]):
                    return True
        return any(self._take_the_cure(finding, [bug]) for bug in unlike)

    def _by_any_of(self, finding: Finding, bugs: list[Bug]) -> bool:
        """With all their antidotes on, and then with as few as will do. Those that come first are preferred."""
        usable = {each.name for each in self.lab.usable(self.known.bugs, self.job.flags)}
        candidates = [each for each in bugs if each.name in usable]
        needed = fewest(candidates, lambda some: self._is_cured(finding, antidotes_of(some)))
        return bool(needed) and self._take_the_cure(finding, needed)

    def _as_own(self, finding: Finding) -> bool:
        for entry in self.known.own:
            antidote = entry.antidote_for(self.version)
            is_likely = entry.matches(finding, self.verdict) and antidote not in self.job.antidotes
            if is_likely and (not antidote or self._is_cured(finding, [antidote], is_likely)):
                finding.known, finding.resembles, finding.doubt = entry.name, None, None
                self.cures += filter(None, [antidote])
                return True
        return False

    def _by_its_symptom(self, finding: Finding, likely: list[Bug]) -> None:
        for bug in (each for each in likely if each.is_expected_in(self.version) and not each.hangs_during):
            if not bug.has_its_signs(finding, self.verdict):
                continue
            if finding.raised or self._is_as_in_its_cases(finding, bug, strictly=True):
                doubt = Doubt.ELSEWHERE
                if bug.antidote:
                    works = not self.lab.fit_of(bug, self.job.flags).stale and self.lab.prober.antidote_cures_its_case(
                        bug
                    )
                    doubt = Doubt.NOT_CURED if works else Doubt.STALE
                self._settle(finding, bug, doubt)
                if doubt == Doubt.STALE:
                    return

    def _take_the_cure(self, finding: Finding, bugs: list[Bug]) -> bool:
        """Their antidotes cure it. That may be by chance, or by going round an edit of torch's source."""
        doubts = [(bug, doubt) for bug in bugs if (doubt := self._doubt_about_the_cure(finding, bug))]
        self._settle(finding, *next(iter(doubts), (bugs[0], None)))
        if finding.known or finding.may_be_known:
            self.cures += antidotes_of(bugs)
            self._proven += [each for each in bugs if each not in self._proven]
        return bool(finding.known) or finding.may_be_known

    def _doubt_about_the_cure(self, finding: Finding, bug: Bug) -> Doubt | None:
        if bug.has_a_broad_antidote and not bug.has_its_signs(finding, self.verdict):
            return Doubt.BY_CHANCE
        if not (
            bug.hangs_during
            or self._follows_from(bug, finding)
            or self._is_as_in_its_cases(finding, bug, bug.has_a_broad_antidote)
        ):
            return Doubt.BY_CHANCE
        if (doubt := self._doubt_about(finding, bug)) or not self.lab.fit_of(bug, self.job.flags).edited:
            return doubt
        is_like_it = bug.has_its_signs(finding, self.verdict) and self._is_as_in_its_cases(finding, bug, strictly=True)
        return Doubt.EDITED if is_like_it or self._follows_from(bug, finding) else Doubt.BY_CHANCE

    def _follows_from(self, bug: Bug, finding: Finding) -> bool:
        """The case has that bug. But a wrong result where it has moved a mark is some other bug's doing."""
        is_its_error = finding.raised and bug.has_its_signs(finding, self.verdict)
        return bug in self._proven and bool(finding.check not in _ABOUT_RESULTS or is_its_error)

    def _doubt_about(self, finding: Finding, bug: Bug) -> Doubt | None:
        if bug.is_fixed_in(self.version):
            return Doubt.FIXED
        return None if self._shows_under_torchs_pass(finding, bug) else Doubt.OTHER_PASS

    def _shows_under_torchs_pass(self, finding: Finding, bug: Bug) -> bool:
        """Another pass's fault can look just like a bug in torch's."""
        in_torchs_pass = finding.place.in_torchs_pass if finding.place else self.verdict.settings.uses_torch_pass
        if in_torchs_pass or finding.depth == Depth.TRACE or (bug.antidote and bug.depth != Depth.PARTITION):
            return True
        theirs = self._control(with_torch_pass(needed_for(self.verdict, self.job), self.verdict, finding.depth))
        # Where torch's pass fails before Inductor, it has nothing to say against the match.
        fails_sooner = any(each.check == "runs" and each.depth < finding.depth for each in theirs.findings)
        return fails_sooner or Symptom.of(finding) in map(Symptom.of, theirs.findings)

    def _is_as_in_its_cases(self, finding: Finding, bug: Bug, strictly: bool = False) -> bool:
        """At the same depth, and about the same thing: results, or marks and regions."""
        ours = Symptom.of(finding)

        def is_like(theirs: Symptom) -> bool:
            if (ours.depth, ours.check in _ABOUT_RESULTS) != (theirs.depth, theirs.check in _ABOUT_RESULTS):
                return False
            if not bug.antidote:
                return (ours.kind, ours.place) == (theirs.kind, theirs.place)
            return not strictly or ours.kind == theirs.kind or (theirs.kind == "number" and ours.kind in NUMBERS_DIFFER)

        return any(map(is_like, self.lab.prober.symptoms_of(bug)))

    def _settle(self, finding: Finding, bug: Bug, doubt: Doubt | None) -> None:
        if not doubt:
            finding.known, finding.resembles, finding.doubt = bug.name, None, None
        elif not finding.resembles or doubt in (Doubt.STALE, Doubt.EDITED):
            finding.resembles, finding.doubt = bug.name, doubt

    def _is_cured(self, finding: Finding, antidotes: Sequence[str], is_likely: bool = False) -> bool:
        """Another finding in its place is a second bug if this cure `is_likely`. Otherwise it only hides the first."""
        depth = Depth.PARTITION if self.job.flags.depth == Depth.PARTITION else finding.depth
        job = at_depth(needed_for(self.verdict, self.job), depth)
        try:
            control = self._control(replace(job, antidotes=(*job.antidotes, *antidotes)))
        except UsageError:  # an antidote has spoilt the eager run
            return False
        others = {each.seen for each in self.verdict.findings if each is not finding}
        for each in control.findings:
            if _alike(each, finding) and not (is_likely and each.traits != finding.traits):
                return False
            if each.check == "runs" and each.depth <= finding.depth and each.seen not in others:
                signed = [bug for bug in self.bugs if bug.has_its_signs(each, control)]
                if is_an_antidotes_error(each) or not (is_likely or self._by_its_place(replace(each), signed)):
                    return False
        return True

    def _control(self, job: Job) -> Verdict:
        if job not in self._controls:
            self._controls[job] = self.lab.examine(job)
        return self._controls[job]

    def _look_behind(self) -> None:
        """With every depth and every way of calling, which the known findings may have cut short."""
        job = replace(self.job, antidotes=tuple(dict.fromkeys([*self.job.antidotes, *self.cures])))
        try:
            behind = name_known(self._control(job), job, self.lab, self.known, self.thorough)
        except UsageError as error:
            self.verdict.notes.append(
                f"Nothing was looked for behind the known findings. With their antidotes: {error}"
            )
            return
        self.verdict.notes = [each for each in self.verdict.notes if "because others fail already" not in each]
        self.verdict.notes += [each for each in behind.notes if "because others fail already" in each]
        for finding in behind.findings:
            if is_an_antidotes_error(finding):
                self.verdict.notes.append(f"An antidote is stale, so other bugs may hide behind it ({finding.seen}).")
            elif (finding.way or not finding.known) and not self._is_reported(finding):
                finding.ops = []  # they are those of other graphs
                finding.recipe = finding.recipe or behind.recipe
                self.verdict.findings.append(finding)

    def _is_reported(self, later: Finding) -> bool:
        return any(_alike(each, later) and each.known == later.known for each in self.verdict.findings)


def _alike(first: Finding, second: Finding) -> bool:
    def sort_of(finding: Finding) -> tuple[object, ...]:
        return finding.check, finding.depth, finding.place, finding.way, Symptom.of(finding).place

    return sort_of(first) == sort_of(second)
