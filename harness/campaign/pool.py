"""Where a campaign's batches run: in sandboxes on this machine."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

from harness.campaign.plan import Planned, jobs_of
from harness.core.errors import UsageError
from harness.core.findings import Verdict
from harness.core.names import Depth
from harness.core.settings import Job
from harness.known.lists import Known
from harness.sandbox.sandbox import Died, Limits, Sandbox
from harness.triage.blame import needed_for
from harness.triage.groups import symptom_of
from harness.triage.lab import Lab
from harness.triage.naming import name_known

T = TypeVar("T")
Outcome = Verdict | UsageError
Outcomes = list[Outcome]
Done = list[tuple[Planned, Outcome]]


def run_planned(sandbox: Sandbox, batch: list[Planned], known: Known) -> Done:
    """It may end early, with a program whose worker hangs."""
    batch = with_twists_made(sandbox, batch)
    return list(zip(batch, run_batch(sandbox, jobs_of(batch), known)))


def with_twists_made(sandbox: Sandbox, batch: list[Planned]) -> list[Planned]:
    texts: dict[int, str] = {}
    while waiting := [each for each in batch if each.twisting and each.index not in texts]:
        sandbox.restart()
        made = sandbox.run("harness.run.eager.defined:sources_of", [each.twisting for each in waiting])
        try:
            for text in made:
                texts[waiting.pop(0).index] = text
        except Died:  # eager itself, on some twist
            texts[waiting[0].index] = waiting[0].job.source
    return [each.with_text(texts[each.index]) if each.twisting else each for each in batch]


def run_batch(sandbox: Sandbox, jobs: list[Job], known: Known) -> Outcomes:
    """In a fresh worker, so that what a batch finds does not depend on where it ran."""
    sandbox.restart()
    together = jobs[0].flags.depth == Depth.INDUCTOR
    outcomes = sandbox.examine_many(jobs, together=together, stop_early=True)
    reached = [getattr(each, "reached", []) for each in outcomes]
    lab = Lab.of(sandbox).quickly
    lab = replace(lab, examine=functools.cache(lab.examine))  # what stays new is named up to three times
    outcomes = [_named(outcome, job, lab, known, thorough=False) for job, outcome in zip(jobs, outcomes)]
    if together:
        outcomes = list(_confirmed(jobs, outcomes, sandbox, lab, known))
    outcomes = [_looked_into(outcome, job, lab, known) for job, outcome in zip(jobs, outcomes)]
    for outcome, parts in zip(outcomes, reached):  # a later run may have found its graphs in a cache
        if isinstance(outcome, Verdict):
            outcome.reached = parts
    return outcomes


def _named(outcome: Outcome, job: Job, lab: Lab, known: Known, thorough: bool) -> Outcome:
    return name_known(outcome, job, lab, known, thorough) if isinstance(outcome, Verdict) else outcome


def _confirmed(jobs: list[Job], outcomes: Outcomes, sandbox: Sandbox, lab: Lab, known: Known) -> Iterator[Outcome]:
    """On torch's own path. That is slow, so a symptom that has been confirmed in this batch is believed.

    A known finding is only counted.
    """
    believed: set[str] = set()
    for job, outcome in zip(jobs, outcomes):
        if _new_symptoms(outcome) - believed:
            sandbox.restart()
            outcome = _named(sandbox.examine_many([job])[0], job, lab, known, thorough=False)
            believed |= _new_symptoms(outcome)
        yield outcome


def _new_symptoms(outcome: Outcome) -> set[str]:
    findings = outcome.findings if isinstance(outcome, Verdict) else []
    return {symptom_of(each) for each in findings if not (each.known or each.may_be_known)}


def _looked_into(outcome: Outcome, job: Job, lab: Lab, known: Known) -> Outcome:
    """Every antidote is tried on what still looks new.

    One that the case does not need changes torch for no reason, so what shows only with it on is no bug of torch's.
    """
    if isinstance(outcome, UsageError) or not _new_symptoms(outcome):
        return outcome
    if not job.antidotes:
        return name_known(outcome, job, lab, known)
    plain = replace(needed_for(outcome, job), antidotes=())
    try:
        control = lab.examine(plain)
        if set(map(symptom_of, control.findings)) == _new_symptoms(outcome):
            return control  # which has just been seen to survive the antidotes
        name_known(control, plain, lab, known)
    except UsageError:
        return outcome
    control.spoilt_by_antidotes = not _new_symptoms(control)
    return control


class LocalPool:
    def __init__(self, workers: int, limits: Limits, device: str | None, verbose: bool = False) -> None:
        self.workers = workers
        self.sandboxes = [Sandbox(limits, device, verbose=verbose) for _ in range(workers)]
        self._free = list(self.sandboxes)
        self._changed = threading.Condition()
        self._triage_waits = False
        self._triage = contextlib.ExitStack()
        self._for_triage: Sandbox | None = None
        self._threads = ThreadPoolExecutor(workers)

    def submit(self, batch: list[Planned], known: Known) -> "Future[Done]":
        def run() -> Done:
            with self._lent(lambda: not self._triage_waits) as sandbox:
                return run_planned(sandbox, batch, known)

        return self._threads.submit(run)

    def outcomes_of(self, batch: "Future[Done]") -> Done:
        return batch.result()

    def with_a_sandbox(self, task: Callable[..., T], *arguments: Any) -> T:
        """For triage, which gets the next free sandbox ahead of any batch, and keeps it until `end_triage`."""
        if not self._for_triage:
            self._triage_waits = True
            self._for_triage = self._triage.enter_context(self._lent(lambda: True))
            self._stop_waiting()
        return task(self._for_triage, *arguments)

    def end_triage(self) -> None:
        self._for_triage = None
        self._triage.close()

    def _stop_waiting(self) -> None:
        with self._changed:
            self._triage_waits = False
            self._changed.notify_all()

    @contextlib.contextmanager
    def _lent(self, may_take: Callable[[], bool]) -> Iterator[Sandbox]:
        with self._changed:
            self._changed.wait_for(lambda: self._free and may_take())
            sandbox = self._free.pop()
        try:
            yield sandbox
        finally:
            with self._changed:
                self._free.append(sandbox)
                self._changed.notify_all()

    def close(self) -> None:
        for sandbox in self.sandboxes:
            sandbox.deadline = 0
        self.end_triage()
        self._stop_waiting()
        self._threads.shutdown(cancel_futures=True)
        for sandbox in self.sandboxes:
            sandbox.close()
