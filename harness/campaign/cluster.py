"""Running a campaign's batches on Dask. The findings stay on this machine, as does triage that needs no GPU."""

import atexit
import contextlib
import importlib.metadata
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from harness.campaign.plan import Planned
from harness.campaign.pool import Done, run_planned
from harness.core.errors import UsageError, describe
from harness.core.sources import digest_of_the_harness
from harness.known.lists import Known
from harness.sandbox.sandbox import Limits, OutOfTime, Sandbox

T = TypeVar("T")
_RESUME = " Give the same --out to resume the campaign."
_of_this_thread = threading.local()


def _versions() -> dict[str, str]:
    try:
        torch = importlib.metadata.version("torch").partition("+")[0]  # without the build's suffix, such as +cpu
    except importlib.metadata.PackageNotFoundError:
        torch = "none"
    return {"torch": torch, "regional-harness": f"with the digest {digest_of_the_harness()}"}


def _require(wanted: dict[str, str], found: dict[str, str], worker: str) -> None:
    for name, version in wanted.items():
        if found[name] != version:
            raise UsageError(f"{worker} has {name} {found[name]}, but this machine has {version}. They must match.")


@dataclass(frozen=True)
class _Order:
    """What a worker needs beside a task."""

    limits: Limits
    device: str | None
    versions: dict[str, str]
    seconds: float = float("inf")


def _run_remotely(order: _Order, task: Callable[..., T], *arguments: Any) -> T:
    _require(order.versions, _versions(), "A Dask worker that joined later")
    try:
        sandbox = _sandbox_of_this_thread(order.limits, order.device)
        sandbox.deadline = time.monotonic() + order.seconds
        return task(sandbox, *arguments)
    except OSError as error:  # the client would take it for one of its own connection
        raise UsageError(f"The Dask worker on {socket.gethostname()} failed ({describe(error)}).{_RESUME}") from None


def _sandbox_of_this_thread(limits: Limits, device: str | None) -> Sandbox:
    if getattr(_of_this_thread, "key", None) != (limits, device):
        if hasattr(_of_this_thread, "sandbox"):
            _of_this_thread.sandbox.close()
        _of_this_thread.key, _of_this_thread.sandbox = (limits, device), Sandbox(limits, device)
        atexit.register(_of_this_thread.sandbox.close)
    return _of_this_thread.sandbox


class ClusterPool:
    """Dask runs a lost worker's batch again elsewhere, so no finding is lost with it."""

    def __init__(self, address: str, limits: Limits, device: str | None) -> None:
        try:
            import distributed
        except ImportError:
            raise UsageError("--scheduler needs Dask. Install this project's extra `cluster`.") from None
        logging.getLogger("distributed").setLevel(logging.ERROR)
        try:
            self._client: Any = distributed.Client(address, timeout=15, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot reach a Dask scheduler at {address} ({describe(error)}).") from None
        self._address, self._order = address, _Order(limits, device, _versions())
        try:
            with self._needing_the_scheduler():
                answers = self._client.run(_versions, on_error="return")
            for worker, found in answers.items():
                if isinstance(found, BaseException):
                    raise UsageError(f"The Dask worker {worker} cannot run the harness ({describe(found)}).")
                _require(self._order.versions, found, f"The Dask worker {worker}")
        except UsageError:
            self._client.close()
            raise
        self._executor = self._client.get_executor(pure=False)
        self.sandboxes = [Sandbox(limits)]

    @property
    def workers(self) -> int:
        with self._needing_the_scheduler():
            return max(1, sum(self._client.nthreads().values()))

    def submit(self, batch: list[Planned], known: Known) -> "Future[Done]":
        with self._needing_the_scheduler():
            return self._executor.submit(_run_remotely, self._order, run_planned, batch, known)

    def outcomes_of(self, batch: "Future[Done]") -> Done:
        with self._needing_the_scheduler():
            return batch.result()

    @contextlib.contextmanager
    def _needing_the_scheduler(self) -> Iterator[None]:
        try:
            yield
        except (UsageError, OutOfTime):
            raise
        except Exception as error:
            if self._client.status != "running" or isinstance(error, OSError | CancelledError):
                raise UsageError(f"Lost the Dask scheduler at {self._address}.{_RESUME}") from None
            if type(error).__name__ == "KilledWorker":
                raise UsageError(f"Several Dask workers died in a row on one batch. See their logs.{_RESUME}") from None
            advice = "Its scheduler, like its workers, needs this package."
            raise UsageError(f"Dask could not run a batch ({describe(error)}). {advice}{_RESUME}") from None

    def with_a_sandbox(self, task: Callable[..., T], *arguments: Any) -> T:
        (ours,) = self.sandboxes
        if self._order.device in (None, "cpu"):
            return task(ours, *arguments)
        order = replace(self._order, seconds=ours.deadline - time.monotonic())
        with self._needing_the_scheduler():
            return self._client.submit(_run_remotely, order, task, *arguments, pure=False, priority=1).result()

    def end_triage(self) -> None:
        """Triage has a sandbox of its own."""

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()
        self.sandboxes[0].close()
