"""Where a campaign's batches run: in sandboxes on this machine."""

import contextlib
import queue
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from harness.campaign.sandbox import Limits, Sandbox
from harness.errors import UsageError
from harness.records import Verdict
from harness.settings import Job

Outcomes = list[Verdict | UsageError]


def run_batch(sandbox: Sandbox, jobs: list[Job]) -> Outcomes:
    """In a fresh worker, so that what a batch finds does not depend on where it ran."""
    sandbox.restart()
    return sandbox.examine_many(jobs, together=jobs[0].flags.depth == "inductor", deaths=1)


class LocalPool:
    def __init__(self, workers: int, limits: Limits, device: str | None, verbose: bool = False) -> None:
        self.workers = workers
        self.sandboxes = [Sandbox(limits, device, verbose=verbose) for _ in range(workers)]
        self._free: queue.Queue[Sandbox] = queue.Queue()
        for sandbox in self.sandboxes:
            self._free.put(sandbox)
        self._threads = ThreadPoolExecutor(workers)

    def submit(self, jobs: list[Job]) -> "Future[Outcomes]":
        def run() -> Outcomes:
            with self.borrowed() as sandbox:
                return run_batch(sandbox, jobs)

        return self._threads.submit(run)

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Sandbox]:
        sandbox = self._free.get()
        try:
            yield sandbox
        finally:
            self._free.put(sandbox)

    def close(self) -> None:
        for sandbox in self.sandboxes:
            sandbox.deadline = 0
        self._threads.shutdown(cancel_futures=True)
        for sandbox in self.sandboxes:
            sandbox.close()
