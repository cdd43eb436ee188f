"""Where a campaign's batches run: in sandboxes on this machine."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from harness.core.errors import UsageError
from harness.core.findings import Verdict
from harness.core.names import Depth
from harness.core.settings import Job
from harness.sandbox.sandbox import Limits, Sandbox
from harness.triage.groups import symptom_of
from harness.triage.judge import name_known, needed_for, with_needed_antidotes
from harness.triage.known import KnownFinding, matching, needs_confirming

T = TypeVar("T")
Outcome = Verdict | UsageError
Outcomes = list[Outcome]


def run_batch(sandbox: Sandbox, jobs: list[Job], known: Sequence[KnownFinding] = ()) -> Outcomes:
    """In a fresh worker, so that what a batch finds does not depend on where it ran."""
    sandbox.restart()
    together = jobs[0].flags.depth == Depth.INDUCTOR
    outcomes = sandbox.examine_many(jobs, together=together, stop_early=True)
    if together:
        outcomes = list(_confirmed(jobs, outcomes, sandbox, known))
    return [_named(outcome, job, sandbox, list(known)) for job, outcome in zip(jobs, outcomes)]


def _confirmed(
    jobs: list[Job], outcomes: Outcomes, sandbox: Sandbox, known: Sequence[KnownFinding]
) -> Iterator[Outcome]:
    """On torch's own path. That is slow, so a symptom that has been confirmed in this batch is believed."""
    believed: set[str] = set()
    for job, outcome in zip(jobs, outcomes):
        is_doubtful = isinstance(outcome, Verdict) and needs_confirming(outcome, known, job.antidotes)
        if is_doubtful and _symptoms(outcome) - believed:
            sandbox.restart()
            (outcome,) = sandbox.examine_many([job])
            believed |= _symptoms(outcome)
        yield outcome


def _symptoms(outcome: Outcome) -> set[str]:
    return set(map(symptom_of, outcome.findings)) if isinstance(outcome, Verdict) else set()


def _named(outcome: Outcome, job: Job, sandbox: Sandbox, known: list[KnownFinding]) -> Outcome:
    if isinstance(outcome, UsageError):
        return outcome
    examine = sandbox.examine_quickly
    looks_known = all(any(matching(each, outcome, known)) for each in outcome.findings)
    if looks_known or not job.antidotes:
        name_known(outcome, job, examine, known)
    if not job.antidotes or all(each.known for each in outcome.findings):
        return outcome
    try:
        control = with_needed_antidotes(needed_for(outcome, job), examine, known)
    except UsageError:
        return name_known(outcome, job, examine, known)
    control.spoilt_by_antidotes = all(each.known for each in control.findings)
    return control


class LocalPool:
    def __init__(self, workers: int, limits: Limits, device: str | None, verbose: bool = False) -> None:
        self.workers = workers
        self.sandboxes = [Sandbox(limits, device, verbose=verbose) for _ in range(workers)]
        self._free = list(self.sandboxes)
        self._changed = threading.Condition()
        self._triage_waits = False
        self._threads = ThreadPoolExecutor(workers)

    def submit(self, jobs: list[Job], known: Sequence[KnownFinding] = ()) -> "Future[Outcomes]":
        def run() -> Outcomes:
            with self._lent(lambda: not self._triage_waits) as sandbox:
                return run_batch(sandbox, jobs, known)

        return self._threads.submit(run)

    def outcomes_of(self, batch: "Future[Outcomes]") -> Outcomes:
        return batch.result()

    def with_a_sandbox(self, task: Callable[..., T], *arguments: Any) -> T:
        """For triage, which gets the next free sandbox ahead of any batch."""
        self._triage_waits = True
        with self._lent(lambda: True) as sandbox:
            self._stop_waiting()
            return task(sandbox, *arguments)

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
        self._stop_waiting()
        self._threads.shutdown(cancel_futures=True)
        for sandbox in self.sandboxes:
            sandbox.close()
