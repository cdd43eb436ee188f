"""A line now and then, so that a long check is not taken for a hang."""

import sys
import time

QUIET_SECONDS = 15


class Ticker:
    """A listener for heartbeats."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._started = self._printed = time.monotonic()

    def __call__(self, activity: str, patience: float) -> None:
        now = time.monotonic()
        if now - self._printed >= QUIET_SECONDS:
            self._printed = now
            print(f"{self.name}: {now - self._started:.0f} s so far, now at {activity}", file=sys.stderr, flush=True)
