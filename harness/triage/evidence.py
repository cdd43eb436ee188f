"""What control runs and probes say of a finding and one of torch's bugs."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from harness.core.errors import UsageError
from harness.core.findings import NUMBERS_DIFFER, Doubt, Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import Job
from harness.known.bug import Bug
from harness.known.probing import Symptom, is_an_antidotes_error
from harness.triage.blame import at_depth, needed_for, with_torch_pass
from harness.triage.lab import Lab

_ABOUT_RESULTS = ("runs", "values", "gradients", "effects", "repeat", "random", "layout")


class Evidence:
    """About the findings of one verdict, which `job` gave."""

    def __init__(self, verdict: Verdict, job: Job, lab: Lab, bugs: list[Bug]) -> None:
        self.verdict, self.job, self.lab, self.bugs = verdict, job, lab, bugs
        self.examine = functools.cache(lab.examine)
        self.proven: list[Bug] = []  # those that other findings have shown the case to have

    def is_cured(self, finding: Finding, antidotes: Sequence[str], is_likely: bool = False) -> bool:
        """Another finding in its place is a second bug if this cure `is_likely`. Otherwise it only hides the first."""
        depth = Depth.PARTITION if self.job.flags.depth == Depth.PARTITION else finding.depth  # as the next run needs
        job = at_depth(needed_for(self.verdict, self.job), depth)
        try:
            control = self.examine(replace(job, antidotes=(*job.antidotes, *antidotes)))
        except UsageError:  # an antidote has spoilt the eager run
            return False
        there_before = {each.seen for each in self.verdict.findings if each is not finding}
        for each in control.findings:
            has_changed = is_likely and each.traits != finding.traits
            if alike(each, finding) and not has_changed:
                return False
            cuts_it_short = each.check == "runs" and each.depth <= finding.depth and each.seen not in there_before
            if cuts_it_short and (
                is_an_antidotes_error(each) or not (is_likely or self.bug_in_whose_place(each, control))
            ):
                return False
        return True

    def bug_in_whose_place(self, finding: Finding, verdict: Verdict) -> Bug | None:
        """Of those with no antidote."""
        for bug in self.bugs:
            is_told_apart = not bug.antidote and (finding.raised or bug.is_known_by_its_first_wrong_op)
            if is_told_apart and bug.has_its_signs(finding, verdict) and self._fails_like_a_case_of(bug, finding):
                return bug
        return None

    def is_just_like(self, bug: Bug, finding: Finding) -> bool:
        return self._needs_no_probe(bug, finding) or self._fails_like_a_case_of(bug, finding, in_kind=True)

    def doubt_about_the_cure(self, bug: Bug, finding: Finding) -> Doubt | None:
        """Its antidote cures the finding. That may be by chance, or by going round an edit of torch's source."""
        has_its_signs = bug.has_its_signs(finding, self.verdict)
        is_edited = self.lab.fit_of(bug, self.job.flags).edited
        if bug.has_a_broad_antidote:
            fits = has_its_signs and self.is_just_like(bug, finding)
        elif is_edited:
            fits = (has_its_signs or bug in self.proven) and self.is_just_like(bug, finding)
        else:
            fits = self._needs_no_probe(bug, finding) or self._fails_like_a_case_of(bug, finding)
        if not fits:
            return Doubt.BY_CHANCE
        return self.doubt_about(bug, finding) or (Doubt.EDITED if is_edited else None)

    def doubt_about(self, bug: Bug, finding: Finding) -> Doubt | None:
        if bug.is_fixed_in(self.verdict.torch_version):
            return Doubt.FIXED
        return None if self._shows_under_torchs_pass(bug, finding) else Doubt.OTHER_PASS

    def doubt_about_the_symptom(self, bug: Bug, finding: Finding) -> Doubt | None:
        """The finding has the bug's signs, and no cure. None if it does not even resemble it."""
        if not bug.antidote:
            return Doubt.ELSEWHERE if finding.raised or self.is_just_like(bug, finding) else None
        if self.lab.fit_of(bug, self.job.flags).stale or not self.lab.prober.antidote_cures_its_case(bug):
            return Doubt.STALE if finding.raised or self.is_just_like(bug, finding) else None
        usual = next(self.lab.prober.symptoms_of(bug))
        return Doubt.NOT_CURED if finding.raised or (usual.kind, usual.depth) == (finding.kind, finding.depth) else None

    def _needs_no_probe(self, bug: Bug, finding: Finding) -> bool:
        """More may follow from a bug that the case has. A wrong result where it has moved a mark is another's doing."""
        is_its_error = finding.raised and bug.has_its_signs(finding, self.verdict)
        follows = bug in self.proven and (finding.check not in _ABOUT_RESULTS or is_its_error)
        return bool(follows or bug.hangs_during)  # whose probe would hang

    def _shows_under_torchs_pass(self, bug: Bug, finding: Finding) -> bool:
        """Another pass's fault can look just like a bug in torch's."""
        in_torchs_pass = finding.place.in_torchs_pass if finding.place else self.verdict.settings.uses_torch_pass
        if in_torchs_pass or finding.depth == Depth.TRACE or (bug.antidote and bug.depth != Depth.PARTITION):
            return True
        theirs = self.examine(with_torch_pass(needed_for(self.verdict, self.job), self.verdict, finding.depth))
        # Where torch's pass fails before Inductor, it has nothing to say against the match.
        fails_sooner = any(each.check == "runs" and each.depth < finding.depth for each in theirs.findings)
        return fails_sooner or Symptom.of(finding) in map(Symptom.of, theirs.findings)

    def _fails_like_a_case_of(self, bug: Bug, finding: Finding, in_kind: bool = False) -> bool:
        """On this torch: at the same depth, and about the same thing, be that results or marks and regions."""
        ours = Symptom.of(finding)

        def is_like(theirs: Symptom) -> bool:
            if (ours.depth, ours.check in _ABOUT_RESULTS) != (theirs.depth, theirs.check in _ABOUT_RESULTS):
                return False
            if not bug.antidote:
                return (ours.kind, ours.place) == (theirs.kind, theirs.place)
            return not in_kind or ours.kind == theirs.kind or (theirs.kind == "number" and ours.kind in NUMBERS_DIFFER)

        return any(map(is_like, self.lab.prober.symptoms_of(bug)))


def alike(first: Finding, second: Finding) -> bool:
    def sort_of(finding: Finding) -> tuple[object, ...]:
        return finding.check, finding.depth, finding.place, finding.way, Symptom.of(finding).place

    return sort_of(first) == sort_of(second)
