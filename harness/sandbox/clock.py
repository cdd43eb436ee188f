"""A process's own time. It stands still while the process waits for a core, so a busy machine makes no hang."""

import contextlib
import time

import psutil

_STEP_SECONDS = 0.5  # between two looks at the process


class Clock:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._seconds = 0.0
        self._looked_at = time.monotonic()
        self._cpu_seconds: float | None = None

    def seconds(self) -> float:
        """The time in which it and its children have computed, or have all been blocked."""
        passed = time.monotonic() - self._looked_at
        if passed >= _STEP_SECONDS:
            cpu_seconds, is_running = self._look()
            computed = 0.0 if self._cpu_seconds is None else max(0.0, cpu_seconds - self._cpu_seconds)
            self._seconds += min(passed, computed) if is_running else passed
            self._looked_at, self._cpu_seconds = time.monotonic(), cpu_seconds
        return self._seconds

    def _look(self) -> tuple[float, bool]:
        cpu_seconds, is_running = 0.0, False
        with contextlib.suppress(psutil.Error):
            root = psutil.Process(self._pid)
            for process in (root, *root.children(recursive=True)):
                with contextlib.suppress(psutil.Error):  # it has just ended
                    cpu_seconds += sum(process.cpu_times()[:4])
                    is_running |= process.status() == psutil.STATUS_RUNNING
        return cpu_seconds, is_running
