"""A hang is judged by a process's own time."""

import types
from unittest import mock

import psutil
import pytest

from harness.sandbox import clock


@pytest.mark.parametrize(
    ("status", "share_of_a_core", "counted"),
    [(psutil.STATUS_RUNNING, 1.0, 99), (psutil.STATUS_RUNNING, 0.1, 9.9), (psutil.STATUS_SLEEPING, 0.0, 100)],
    ids=["spinning", "waiting for a core", "blocked"],
)
def test_a_hundred_seconds_count_as(status, share_of_a_core, counted):
    now = types.SimpleNamespace(seconds=0)
    process = mock.Mock(children=lambda recursive: [], status=lambda: status)
    process.cpu_times = lambda: (now.seconds * share_of_a_core, 0, 0, 0)
    with (
        mock.patch.object(clock, "time", types.SimpleNamespace(monotonic=lambda: now.seconds)),
        mock.patch.object(clock.psutil, "Process", return_value=process),
    ):
        its_own = clock.Clock(1)
        for now.seconds in range(1, 101):
            seconds = its_own.seconds()
    assert seconds == pytest.approx(counted)
