"""A campaign: plan programs, run them in batches, and triage what they find in the plan's order."""

import concurrent.futures
import contextlib
import functools
import itertools
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from harness.campaign import corpus, feedback, plan
from harness.campaign.cluster import ClusterPool
from harness.campaign.investigate import Investigation
from harness.campaign.plan import Planned
from harness.campaign.pool import Done, LocalPool
from harness.campaign.store import Store
from harness.core.campaigns import Group, Progress
from harness.core.errors import UsageError
from harness.core.findings import Finding, Verdict, coverage_of
from harness.core.names import Depth
from harness.core.settings import Flags, Job
from harness.generate.twists import suits
from harness.known.applying import switching_off
from harness.known.lists import Known
from harness.program.features import features_of, pairs_of
from harness.sandbox.sandbox import OutOfTime, Sandbox
from harness.triage.base import Base
from harness.triage.blame import evident_stage, needed_for
from harness.triage.fewest import fewest
from harness.triage.groups import present_in, same_cause, symptom_of
from harness.triage.hunt import combinations_to_avoid, hunt_behind
from harness.triage.lab import Lab
from harness.triage.suspects import Effect, effect_of

# After --seconds no batch is waited for. Triage of what is already found may go on this much longer.
GRACE_SECONDS = 10
_BATCHES_AHEAD = 24  # for each worker, so that the others stay busy during triage
_EMPTY_CASE = "def fn(): pass\ndef make_inputs(): return ()\n"


@dataclass(frozen=True)
class Budget:
    seconds: float | None = None  # for this run
    programs: int | None = None  # for the whole campaign
    findings: int | None = None  # unknown groups, after which to stop


class Campaign:
    def __init__(
        self,
        pool: LocalPool | ClusterPool,
        store: Store,
        progress: Progress,
        groups: list[Group],
        known: Known,
        base: Base | None = None,
    ) -> None:
        self.pool, self.store, self.progress, self.groups, self.known = pool, store, progress, groups, known
        self.base = base
        self._earlier_seconds = progress.seconds
        self._started = self._deadline = 0.0

    @property
    def unknown(self) -> list[Group]:
        return [group for group in self.groups if group.fails_the_run]

    def run(self, budget: Budget, started: float, on_progress: Callable[[], None]) -> None:
        """`started` is when the command began, on the monotonic clock."""
        self._started, self._deadline = started, started + (budget.seconds or float("inf"))
        # With no deadline, or a pass that is slow to fail would pass for a lack of time.
        self.pool.with_a_sandbox(_try_the_flags, self.progress.flags)
        self._hunt = self.pool.with_a_sandbox(hunt_behind, self.known, self.progress.flags)
        self.progress.notes = [*self._hunt.notes, *feedback.notes_on(self.progress.parts)]
        for sandbox in (*self.pool.sandboxes, *([self.base.sandbox] if self.base else ())):
            sandbox.deadline = self._deadline + GRACE_SECONDS
        try:
            self._save()
            for group in (each for each in self.groups if each.is_from_history):
                self.store.save_group(group)
            for planned, outcome in self._outcomes(budget.programs):
                self._take(planned, outcome)
                if self.progress.programs % plan.BATCH == 0:
                    self._save()
                    on_progress()
                if budget.findings and len(self.unknown) >= budget.findings:
                    break
        except OutOfTime:
            pass
        finally:
            with contextlib.suppress(UsageError):  # a full disk has had its say
                self._save()

    def _outcomes(self, stop: int | None) -> Iterator[tuple[Planned, Verdict | UsageError]]:
        progress = self.progress
        upcoming = self._plan().batches(progress.programs, stop)
        planned = progress.programs  # the first program of the next batch
        running: deque[tuple[list[Planned], concurrent.futures.Future[Done]]] = deque()

        def submit(batch: list[Planned]) -> None:
            running.append((batch, self.pool.submit(batch, self.known)))

        def may_plan() -> bool:
            has_room = len(running) < _BATCHES_AHEAD * self.pool.workers
            return has_room and plan.needs_done(planned) <= progress.programs and time.monotonic() < self._deadline

        while stop is None or progress.programs < stop:
            while may_plan() and (more := next(upcoming, None)):
                submit(more)
                planned = more[-1].index + 1
                if running[0][1].done() and len(running) > self.pool.workers:
                    break
            if not running:
                return
            batch, future = running.popleft()
            while not future.done():
                self.pool.end_triage()
                if time.monotonic() > self._deadline:
                    return
                concurrent.futures.wait([future], timeout=0.1)
            done = self.pool.outcomes_of(future)
            yield from ((each, outcome) for each, outcome in done if each.index >= progress.programs)
            if rest := batch[len(done) :]:
                submit(rest)
                running.rotate()

    def _plan(self) -> plan.Plan:
        progress = self.progress
        cases = [*progress.corpus, *corpus.of_known_bugs(self.known, progress.torch_version)]
        return plan.Plan(
            progress.seed,
            progress.flags,
            combinations_to_avoid(self.known, progress.torch_version),
            progress.max_ops,
            hunt=self._hunt if progress.uses_antidotes else None,
            corpus=[each for each in cases if suits(each, progress.flags.entry)],
            weights=progress.weights,
            kept=progress.kept,
        )

    def _take(self, planned: Planned, outcome: Verdict | UsageError) -> None:
        progress, hit = self.progress, []
        if isinstance(outcome, Verdict):
            # One program counts once for each known finding, and once for the first thing that is new in it.
            if self.base and outcome.findings:
                self.base.try_findings(outcome, planned.job)
            firsts = {(each.known, each.may_be_known, each.on_base): each for each in reversed(outcome.findings)}
            groups = [self._group_for(finding, outcome, planned) for finding in firsts.values()]
            hit = [each for each in groups if each]
            self._note_what_it_reached(planned, outcome)
            progress.coverage = coverage_of(progress.coverage, outcome.coverage)
            progress.skipped += outcome.kernels_skipped
            progress.undecided += bool(outcome.undecided and not (outcome.findings or outcome.kernels_skipped))
            progress.spoilt += outcome.spoilt_by_antidotes or None in groups
            progress.regions += outcome.count()
            progress.through_inductor += planned.job.flags.depth == Depth.INDUCTOR
            entry = outcome.settings.entry
            progress.entries[entry] = progress.entries.get(entry, 0) + 1
            for pair in map(" ".join, pairs_of(features_of(planned.program))):
                progress.pairs[pair] = progress.pairs.get(pair, 0) + 1
        else:
            progress.discarded += 1
            progress.last_discard = f"program {planned.index}: {outcome}"
        for group in hit:
            group.count += 1
        progress.programs = planned.index + 1

    def _note_what_it_reached(self, planned: Planned, verdict: Verdict) -> None:
        progress = self.progress
        if verdict.reached and not progress.parts:
            progress.parts = self.pool.with_a_sandbox(feedback.parts_of_inductor)
            progress.notes += feedback.notes_on(progress.parts)
        feedback.take(progress, planned, verdict)

    def _group_for(self, finding: Finding, verdict: Verdict, planned: Planned) -> Group | None:
        """None if it turns out to be an antidote's doing."""
        symptom, present = symptom_of(finding), present_in(planned.program, verdict)
        # A group that is still at this program was cut short by a kill, and is done again.
        unfinished = [each for each in self.groups if (each.program, each.symptom) == (planned.index, symptom)]
        if by_suspect := self._with_suspects_for(finding, unfinished):
            job = replace(needed_for(verdict, planned.job), antidotes=tuple(finding.antidotes))
            effect, suspect = self.pool.with_a_sandbox(_effect_of_suspects, list(by_suspect), finding, job)
            if suspect:
                return by_suspect[suspect]
            if effect == Effect.NONE:
                finding.antidotes.append(switching_off(*by_suspect))  # or shrinking might slide into one of those
        for group in self.groups:
            if group.explains(symptom, present) and group not in unfinished:
                return group
        name = self._name_for(finding, planned, unfinished)
        finding.stage = evident_stage(finding)
        ops = len(planned.program.steps())
        group = Group(name, symptom, [], finding, verdict, planned.job.source, ops, planned.index, self._seconds(), 0)
        group.origin = planned.source
        self.groups[:] = [*(each for each in self.groups if each not in unfinished), group]
        if not unfinished:
            self.store.save_group(group)
        as_found = replace(group)
        try:
            if investigated := self.pool.with_a_sandbox(_investigated, group, planned, self.known):
                vars(group).update(vars(investigated))
                self._try_on_the_base(group, replace(planned.job, source=group.source), as_found)
        finally:
            self.store.save_group(group)
        if not investigated:
            self.store.drop_group(self.groups.pop())
            return None
        twin = next((each for each in self.groups[:-1] if same_cause(each, group)), None)
        if twin is None:
            return group
        self.store.drop_group(self.groups.pop())
        twin.essentials = min(twin.essentials, group.essentials, key=len)
        self.store.save_group(twin)
        return twin

    def _with_suspects_for(self, finding: Finding, unfinished: list[Group]) -> dict[str, Group]:
        if finding.known or finding.may_be_known or finding.raised or finding.depth != Depth.INDUCTOR:
            return {}
        alike = [each for each in self.groups if each not in unfinished and each.finding.on_base == finding.on_base]
        return {each.suspect: each for each in alike if each.suspect}

    def _name_for(self, finding: Finding, planned: Planned, unfinished: list[Group]) -> str:
        if unfinished:
            return unfinished[0].name
        name = finding.known or f"{finding.check} {finding.kind} {planned.index}"
        taken = {each.name for each in self.groups}
        names = (re.sub(r"\W+", "-", f"{name} {number}" if number > 1 else name) for number in itertools.count(1))
        return next(each for each in names if each not in taken)

    def _try_on_the_base(self, group: Group, job: Job, as_found: Group) -> None:
        """Shrinking may have slid from the change's own bug into one that the base has too."""
        if not self.base:
            return
        self.base.try_findings(group.verdict, job, [group.finding])
        if group.finding.on_base and not as_found.finding.on_base:
            vars(group).update(vars(as_found), notes=["The base fails on smaller programs too, so it was not shrunk."])
        elif as_found.finding.on_base and not group.finding.on_base:
            group.symptom = symptom_of(group.finding)

    def _seconds(self) -> float:
        return round(self._earlier_seconds + time.monotonic() - self._started, 1)

    def _save(self) -> None:
        self.progress.seconds = self._seconds()
        self.store.save_progress(self.progress, self.groups)


def _try_the_flags(sandbox: Sandbox, flags: Flags) -> None:
    """A bad --pass or --device, or no C++ compiler, is one error now and not a thousand discards."""
    for outcome in sandbox.run("harness.sandbox.worker:settings_of", Job(_EMPTY_CASE, flags)):
        if isinstance(outcome, UsageError):
            raise outcome


def _effect_of_suspects(sandbox: Sandbox, suspects: list[str], finding: Finding, job: Job) -> tuple[Effect, str | None]:
    """That of switching them all off, and one that is needed for a cure."""
    sandbox.restart()
    effect = functools.cache(lambda some: effect_of(some, finding, job, Lab.of(sandbox)))
    needed = fewest(suspects, lambda some: effect(some) == Effect.CURES)
    return effect(tuple(suspects)), next(iter(needed), None)


def _investigated(sandbox: Sandbox, group: Group, planned: Planned, known: Known) -> Group | None:
    started = time.monotonic()
    investigation = Investigation(group, planned.program, planned.job, sandbox, known)
    investigation.run()
    group.triage_seconds = round(time.monotonic() - started, 1)
    return None if investigation.is_spoilt else group
