"""Running a campaign's batches on Dask. Triage stays on this machine, which also keeps the findings."""

import atexit
import contextlib
import importlib.metadata
import logging
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from typing import Any

from harness.campaign.pool import Outcomes, run_batch
from harness.core.errors import UsageError, describe
from harness.core.settings import Job
from harness.sandbox.sandbox import Limits, Sandbox
from harness.triage.known import KnownFinding

_of_this_thread = threading.local()


def _versions() -> dict[str, str]:
    """Without the build's suffix, such as +cpu."""
    versions = {}
    for name in ("torch", "regional-harness"):
        try:
            versions[name] = importlib.metadata.version(name).partition("+")[0]
        except importlib.metadata.PackageNotFoundError:
            versions[name] = "none"
    return versions


def _require(wanted: dict[str, str], found: dict[str, str], worker: str) -> None:
    for name, version in wanted.items():
        if found[name] != version:
            raise UsageError(f"{worker} has {name} {found[name]}, but this machine has {version}. They must match.")


def _run_remotely(jobs: list[Job], known: list[KnownFinding], limits: Limits, versions: dict[str, str]) -> Outcomes:
    _require(versions, _versions(), "A Dask worker that joined later")
    key = (limits, jobs[0].flags.device)
    if getattr(_of_this_thread, "key", None) != key:
        if hasattr(_of_this_thread, "sandbox"):
            _of_this_thread.sandbox.close()
        _of_this_thread.key, _of_this_thread.sandbox = key, Sandbox(*key)
        atexit.register(_of_this_thread.sandbox.close)
    return run_batch(_of_this_thread.sandbox, jobs, known)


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
        self._address = address
        self._limits, self._versions = limits, _versions()
        try:
            for worker, found in self._client.run(_versions, on_error="return").items():
                if isinstance(found, BaseException):
                    raise UsageError(f"The Dask worker {worker} cannot run the harness ({describe(found)}).")
                _require(self._versions, found, f"The Dask worker {worker}")
        except UsageError:
            self._client.close()
            raise
        self._executor = self._client.get_executor(pure=False)
        self.sandboxes = [Sandbox(limits, device)]

    @property
    def workers(self) -> int:
        with self._needing_the_scheduler():
            return max(1, sum(self._client.nthreads().values()))

    def submit(self, jobs: list[Job], known: list[KnownFinding]) -> "Future[Outcomes]":
        with self._needing_the_scheduler():
            return self._executor.submit(_run_remotely, jobs, known, self._limits, self._versions)

    def outcomes_of(self, batch: "Future[Outcomes]") -> Outcomes:
        with self._needing_the_scheduler():
            return batch.result()

    @contextlib.contextmanager
    def _needing_the_scheduler(self) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise UsageError(
                f"Lost the Dask scheduler at {self._address}. Give the same --out to resume the campaign."
            ) from None

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Sandbox]:
        yield self.sandboxes[0]

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()
        self.sandboxes[0].close()
