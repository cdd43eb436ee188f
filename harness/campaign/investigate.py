"""A new group's triage: does it repeat, whose is it, and how small can it get?"""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace

from harness.core.campaigns import Group
from harness.core.errors import UsageError
from harness.core.findings import DEATHS, Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import Job
from harness.known.bug import torchs_bugs
from harness.known.lists import Known
from harness.known.probing import Symptom
from harness.program.model import Program, TextProgram
from harness.sandbox.sandbox import OutOfTime, Sandbox
from harness.triage.advice import advise
from harness.triage.blame import at_depth, blame, needed_for, with_torch_pass
from harness.triage.explaining import Example, trace_the_cause
from harness.triage.fewest import fewest
from harness.triage.groups import essentials_of, symptom_of
from harness.triage.lab import Lab
from harness.triage.naming import name_known
from harness.triage.shrink import Shrinker, narrowed_to
from harness.triage.statements import StatementShrinker, only_computes

# Shrinking a hang waits for many hangs, so it waits less for each. The result is confirmed at the full limit.
_HANG_SECONDS = 2
_MOST_ANTIDOTES = 4
_MOST_SECONDS = 300  # some kernels take minutes to build, and the campaign waits for each try


class Investigation:
    def __init__(self, group: Group, program: Program, job: Job, sandbox: Sandbox, known: Known) -> None:
        self.group, self.program, self.sandbox, self.known = group, program, sandbox, known
        self.job = replace(needed_for(group.verdict, job), antidotes=tuple(group.finding.antidotes))
        self._lab = Lab.of(sandbox).quickly if group.is_understood else Lab.of(sandbox)
        self._clean = False
        self._ends = time.monotonic() + _MOST_SECONDS
        self.is_spoilt = False  # by an antidote, and so no finding

    def run(self) -> None:
        """Fills in the group. What is done when time runs out is kept."""
        with contextlib.suppress(OutOfTime):
            self.group.repeats = self._repeats()
            if not self.group.repeats:
                self.group.notes.append("It did not repeat in a fresh process: it may depend on earlier programs.")
                self.group.essentials = []
                return
            self._blame()
            if self._will_shrink:
                self._shrink_behind_known_findings()
            else:
                self._lab = self._lab.quickly
                self._drop_antidotes(self.program)
            if time.monotonic() > self._ends:
                self.group.notes.append(f"Shrinking and the search for a suspect stop after {_MOST_SECONDS} s.")
            elif self._is_an_antidotes_doing():
                self.is_spoilt = True
            else:
                self._explain()

    def _is_an_antidotes_doing(self) -> bool:
        """The smallest example fails only with antidotes on, and no finding without them could have hidden that."""
        group = self.group
        if not (group.shrunk and group.finding.antidotes) or group.finding.known:
            return False
        try:
            plain = self._lab.examine(replace(self.job, source=group.source, antidotes=()))
        except UsageError:
            return False
        could_hide_it = {"runs", "placement", group.finding.check}
        return not any(group.finding.way or each.check in could_hide_it for each in plain.findings)

    def _explain(self) -> None:
        group, lab = self.group, Lab.of(self.sandbox)
        job = replace(self.job, source=group.source)
        advise(group.verdict, job, lab.quickly)
        if group.finding.known:
            return  # so is its cause, and a search on the whole program would take much of a campaign
        trace_the_cause(Example(at_depth(job, group.finding.depth), group.finding, group.verdict), lab)

    def _shrink_behind_known_findings(self) -> None:
        """Every antidote is tried on the result. If one cures it, the whole program may still have another bug."""
        while True:
            self._shrink()
            shrunk = replace(self.job, source=self.group.source)
            if not self.group.shrunk or self.group.finding.kind in DEATHS:
                return
            name_known(self.group.verdict, shrunk, Lab.of(self.sandbox).quickly, self.known)
            if not (bug := torchs_bugs().get(self.group.finding.known or "")):
                return
            as_known, job = replace(self.group), self.job
            self.group.finding = replace(self.group.finding, known=None)
            self.job = replace(job, antidotes=(*job.antidotes, bug.antidote))
            self.group.shrunk = False
            if not (bug.antidote and self._holds_afresh(self.program)):
                self.job = job
                vars(self.group).update(vars(as_known), symptom=symptom_of(as_known.finding), essentials=[])
                return

    def _repeats(self) -> bool:
        return self._holds_without_inductor() or self._holds_with_quick_builds() or self._holds_afresh(self.program)

    def _holds_without_inductor(self) -> bool:
        """What showed before Inductor's code ran seldom needs it, and then no later run builds kernels."""
        job = self.job
        if job.flags.depth != Depth.INDUCTOR or self.group.finding.depth == Depth.INDUCTOR:
            return False
        self.job = at_depth(job, Depth.PARTITION)
        if not (holds := self._holds_afresh(self.program)):
            self.job = job
        return holds

    def _holds_with_quick_builds(self) -> bool:
        """Then shrinking uses those. Its result is confirmed with Inductor's own build."""
        if self.job.flags.depth != Depth.INDUCTOR or not self._will_shrink or self.group.finding.kind in DEATHS:
            return False
        self._lab = Lab.of(self.sandbox).quickly
        wrong = self.group.finding.value
        narrowed = narrowed_to(self.program, wrong.name) if wrong and self.program.steps() else self.program
        for program in {each.source: each for each in (narrowed, self.program)}.values():
            if self._holds_afresh(program):
                self.program = program
                return True
        self._lab = Lab.of(self.sandbox)
        return False

    @property
    def _will_shrink(self) -> bool:
        is_text = isinstance(self.program, TextProgram)
        return not self.group.is_understood and (not is_text or only_computes(self.program.source))

    def _blame(self) -> None:
        job = replace(self.job, source=self.group.source)
        blame(self.group.verdict, lambda depth: self._lab.examine(at_depth(job, depth)), [self.group.finding])

    def _shrink(self) -> None:
        group, limits, before = self.group, self.sandbox.limits, replace(self.group)
        self.job = at_depth(self.job, group.finding.depth)

        def still_fails(program: Program) -> bool:
            return time.monotonic() < self._ends and self._holds(program, shrinking=True)

        shrinker = Shrinker(self.program, still_fails)
        try:
            if group.finding.kind == "hang":
                self.sandbox.limits = replace(limits, seconds=min(limits.seconds, _HANG_SECONDS))
            if isinstance(self.program, TextProgram):
                by_statement = StatementShrinker(self.program.source, lambda text: still_fails(TextProgram.of(text)))
                shrinker.best = TextProgram.of(by_statement.shrink())
            else:
                shrinker.shrink()
                shrinker.disconnect_until(lambda: self._clean)
        finally:
            self.sandbox.limits, self._lab = limits, Lab.of(self.sandbox)
            group.finding.stage = before.finding.stage
            group.essentials = essentials_of(shrinker.best, group.finding, group.verdict)
        # The second, if it has slid into a known bug. The caller then looks behind that.
        if self._holds_afresh(shrinker.best) or self._holds(shrinker.best, shrinking=True):
            self._drop_antidotes(shrinker.best)
            group.shrunk = True
            self._blame()
        else:
            vars(group).update(vars(before), essentials=group.essentials)
            group.notes.append("Smaller programs showed it only after others had run, so it was not shrunk.")

    def _drop_antidotes(self, program: Program) -> None:
        """All at once, which nearly always works. Otherwise its symptom, which is quick to see, says which it needs."""
        job, symptom = replace(self.job, source=program.source), Symptom.of(self.group.finding)

        def shows_with(antidotes: tuple[str, ...]) -> bool:
            with contextlib.suppress(UsageError):
                return symptom in map(Symptom.of, self._lab.examine_quickly(replace(job, antidotes=antidotes)).findings)
            return False

        def keeps_only(antidotes: Sequence[str]) -> bool:
            self.job = replace(job, antidotes=tuple(antidotes))
            return self._holds(program)

        if job.antidotes and not (keeps_only(()) or keeps_only(fewest(job.antidotes, shows_with, _MOST_ANTIDOTES))):
            self.job = job

    def _holds_afresh(self, program: Program) -> bool:
        self.sandbox.restart()
        return self._holds(program)

    def _holds(self, program: Program, shrinking: bool = False) -> bool:
        """Whether the program shows the group's finding. If so, it becomes the group's example."""
        job = replace(self.job, source=program.source)
        try:
            verdict = self._lab.examine(job)
            if shrinking:  # naming each takes control runs
                verdict.findings = [each for each in verdict.findings if each.check == self.group.finding.check]
            if shrinking and self.group.finding.depth == Depth.INDUCTOR:
                for each in verdict.findings:  # naming would take several builds, so only the result is named
                    each.antidotes = list(job.antidotes)
            else:
                name_known(verdict, job, self._lab, self.known, thorough=bool(self.group.finding.known))
        except UsageError:
            return False
        finding = same_finding(verdict, self.group, job.antidotes)
        if finding and not self._torch_pass_stays_clean(job, verdict):
            return False
        if finding:
            finding.stage, finding.on_base = self.group.finding.stage, self.group.finding.on_base
            self.group.finding, self.group.verdict = finding, verdict
            self.group.source, self.group.ops = job.source, len(program.steps()) or Example(job, finding, verdict).ops
        return finding is not None

    def _torch_pass_stays_clean(self, job: Job, verdict: Verdict) -> bool:
        """Once torch's pass has nothing against a program, shrinking keeps it so. The repro then passes with it."""
        if verdict.settings.uses_torch_pass or self.group.finding.depth != Depth.PARTITION:
            self._clean = True
            return True
        theirs = self.sandbox.examine(with_torch_pass(job, verdict, Depth.PARTITION))
        clean, was_clean = not any(each.depth == Depth.PARTITION for each in theirs.findings), self._clean
        self._clean |= clean
        return clean or not was_clean


def same_finding(verdict: Verdict, group: Group, antidotes: tuple[str, ...]) -> Finding | None:
    """The same rule broken in the same way, so that shrinking slides into no other bug, known or not."""
    wanted = group.finding
    return next(
        (
            each
            for each in verdict.findings
            if symptom_of(replace(each, on_base=wanted.on_base)) == group.symptom
            and (each.check, each.where, each.antidotes) == (wanted.check, wanted.where, list(antidotes))
        ),
        None,
    )
