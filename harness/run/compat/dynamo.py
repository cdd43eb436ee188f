"""Dynamo's caches, counters and exceptions."""

import contextlib
import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch._dynamo

from harness.core.findings import GraphBreak
from harness.run.frames import is_users

reset_compiler = torch._dynamo.reset


def uncompiled(fn: Any) -> Any:
    """What `torch.compile` was given, if this is its result."""
    return fn._orig_mod if isinstance(fn, torch._dynamo.OptimizedModule) else torch._dynamo.eval_frame.innermost_fn(fn)


def undo_compiling_in_place(root: torch.nn.Module) -> None:
    """What `Module.compile` did."""
    for module in root.modules():
        vars(module).pop("_compiled_call_impl", None)


def root_cause(error: BaseException) -> BaseException:
    while isinstance(inner := getattr(error, "inner_exception", None), BaseException):
        error = inner
    return error


def is_restart(error: BaseException) -> bool:
    """Dynamo's way of starting a trace again. It is no failure."""
    return isinstance(error, torch._dynamo.exc.RestartAnalysis)


def graph_breaks() -> Counter[str]:
    """Dynamo's reasons so far in this process."""
    counters = torch._dynamo.utils.counters
    return counters["graph_break"] + counters["unimplemented"]


def lines_that_broke_graphs() -> set[str]:
    """Since this was last asked, as FILE:LINE in the user's code."""
    reasons = torch._dynamo.utils.graph_break_reasons
    stacks = [[each for each in reason.user_stack if is_users(each.filename)] for reason in reasons]
    reasons.clear()
    return {f"{os.path.basename(stack[-1].filename)}:{stack[-1].lineno}" for stack in stacks if stack}


@contextlib.contextmanager
def noting_graph_breaks() -> Iterator[dict[str, GraphBreak]]:
    """By their whole messages. Dynamo gets over some by itself, and `graph_breaks` has only the others."""
    noted: dict[str, GraphBreak] = {}
    unsupported: Any = torch._dynamo.exc.Unsupported
    create = unsupported.__init__

    def note(error: Any, *args: Any, **kwargs: Any) -> None:
        create(error, *args, **kwargs)
        frames = [each for each in getattr(error, "real_stack", None) or () if is_users(each.filename)]
        line = f"{os.path.basename(frames[-1].filename)}:{frames[-1].lineno}" if frames else ""
        hints = re.findall(r"^\s*Hint: (.*)", error.msg, re.MULTILINE)
        noted.setdefault(error.msg, GraphBreak(error.msg.strip().partition("\n")[0], line, hints))

    with mock.patch.object(unsupported, "__init__", note):
        yield noted


def failed_guards() -> list[str]:
    """Dynamo's reasons for compiling again, since this was last asked."""
    failures = torch._dynamo.utils.guard_failures
    reasons = [str(getattr(each, "reason", each)) for of_one_code in failures.values() for each in of_one_code]
    failures.clear()
    return reasons


def without_timing_guards() -> contextlib.AbstractContextManager[Any]:
    """Dynamo flushes the CPU's caches to time each frame's guards for a log, which is a tenth of a small compile."""
    return mock.patch.object(torch._dynamo.guards, "profile_guard_manager", lambda *args: 0.0)


def allowing_more_recompiles() -> contextlib.AbstractContextManager[Any]:
    """Fresh inputs can fail a case's guards on every call. Past the limit, it would run in eager."""
    config: Any = torch._dynamo.config
    return config.patch(recompile_limit=config.recompile_limit + 64)


class CacheInTime:
    """Dynamo tries its newest graph first. Here a call that is made again meets only the graphs that it met before."""

    def __init__(self) -> None:
        self._now = math.inf

    @contextlib.contextmanager
    def at_call(self, number: float) -> Iterator[None]:
        wrapper: Any = torch._dynamo.guards.GuardManagerWrapper
        finalize = wrapper.finalize

        def add_a_guard(guards: Any) -> None:
            guards.root.add_lambda_guard(lambda _: self._now >= number, ["compiled for a later call"], None)
            finalize(guards)

        with mock.patch.object(wrapper, "finalize", add_a_guard), mock.patch.object(self, "_now", number):
            yield
