"""Probes that several rules share.

A probe raises while its bug is there. Its parameters are the finding's own arguments, and any of those that
`harness.repro.driver` lists.
"""

import faulthandler
import multiprocessing
import os
import time
from collections.abc import Sequence
from typing import Any

import torch

from harness.repro.running import Run
from harness.repro.trees import tensors_in


def assert_runs(compiled: Run, calls: int = 1) -> None:
    for seed in range(calls):
        compiled(seed)


def assert_finishes(compiled: Run, seconds: float, megabytes: int) -> None:
    """In a child process, because it may crash, exit, hang or take all the memory."""
    fork = multiprocessing.get_context("fork")
    finished = fork.Event()

    def run() -> None:
        assert_runs(compiled, calls=3)
        finished.set()

    child = fork.Process(target=run)
    child.start()
    deadline = time.monotonic() + seconds
    while child.is_alive() and time.monotonic() < deadline:
        with os.popen(f"ps -o rss= -p {child.pid}") as kilobytes:
            if int(kilobytes.read() or 0) > megabytes * 1024:
                break
        child.join(0.1)
    child.kill()
    child.join()
    assert finished.is_set(), f"expected a result, got exit code {child.exitcode}"


def assert_finishes_here(compiled: Run, seconds: float) -> None:
    """A process that uses a GPU cannot fork. A crash ends this one, and so does the timer."""
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        assert_runs(compiled, calls=3)
        torch.ones(1).item()  # a device reports a fault only when it is next waited for
    finally:
        faulthandler.cancel_dump_traceback_later()


def assert_close(got: Any, expected: Any, element: Any, atol: float) -> None:
    if element:
        got, expected = got[tuple(element)], expected[tuple(element)]
    torch.testing.assert_close(got, expected, rtol=0, atol=atol, equal_nan=True)


def assert_same(
    baseline: Run, compiled: Run, part: str, position: int, element: Any = None, atol: float = 0, calls: int = 1
) -> None:
    for seed in range(calls):
        expected = baseline(seed)[part][position]
        got = compiled(seed)[part][position]
    assert_close(got, expected, element, atol)


def assert_same_afterwards(
    baseline: Run,
    compiled: Run,
    position: int,
    state: Sequence[torch.Tensor] = (),
    element: Any = None,
    atol: float = 0,
    calls: int = 1,
) -> None:
    def afterwards(run: Run, seed: int) -> torch.Tensor:
        tensors = [*tensors_in(run(seed)["inputs"]), *state]
        return tensors[position].detach().clone()

    for seed in range(calls):
        expected = afterwards(baseline, seed)
        got = afterwards(compiled, seed)
    assert_close(got, expected, element, atol)


def assert_same_zeros(got: torch.Tensor, expected: torch.Tensor, element: Any, atol: float) -> None:
    if element:
        got, expected = got[tuple(element)], expected[tuple(element)]
    zeros = (got == 0) & (expected == 0)
    assert torch.equal(got[zeros].signbit(), expected[zeros].signbit()), f"expected {expected}, got {got}"


def bias_of(values: torch.Tensor, exact: torch.Tensor) -> float:
    """The mean error away from zero."""
    errors = (values.detach().double() - exact.detach().double()) * exact.detach().sign()
    return float(errors[errors.isfinite()].mean())


def assert_no_bias(got: torch.Tensor, expected: torch.Tensor, element: Any, atol: float) -> None:
    assert abs(bias_of(got, expected)) <= atol, f"expected a mean error below {atol}, got {bias_of(got, expected)}"


def assert_same_structure(baseline: Run, compiled: Run, calls: int = 1) -> None:
    for seed in range(calls):
        expected = [type(output) for output in baseline(seed)["outputs"]]
        got = [type(output) for output in compiled(seed)["outputs"]]
    assert got == expected, f"expected {expected}, got {got}"
