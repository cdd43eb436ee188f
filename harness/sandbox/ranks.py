"""Running a job in several processes that gloo joins. They are in the worker's process group, and end with it."""

import ast
import faulthandler
import multiprocessing.connection
import os
import signal
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from harness.core.errors import UsageError
from harness.core.settings import Job, rank_count
from harness.run import heartbeat


def ranks_of(job: Job) -> int | None:
    """A case needs its process group as it is imported, so this is read from its text."""
    if job.flags.ranks:
        return rank_count(job.flags.ranks)
    try:
        statements = ast.parse(job.source).body if "ranks" in job.source else []
    except (SyntaxError, ValueError):
        return None  # loading it says what is wrong
    count = None
    for statement in statements:
        targets = getattr(statement, "targets", [getattr(statement, "target", None)])
        if getattr(targets[0], "id", "") == "SETTINGS":
            count = _written_in(statement) or count
    return count


def _written_in(statement: ast.stmt) -> int | None:
    for node in ast.walk(statement):
        entries = zip(node.keys, node.values) if isinstance(node, ast.Dict) else ()
        values = [value for key, value in entries if getattr(key, "value", None) == "ranks"]
        values += [node.value] if isinstance(node, ast.keyword) and node.arg == "ranks" else []
        if values and isinstance(values[0], ast.Constant):
            return rank_count(values[0].value)
    return None


def on_ranks(count: int, run: Callable[[], Any]) -> Any:
    """Rank 0's outcome, or the first error. If a rank dies, this process dies in the same way."""
    pids: dict[Connection, int] = {}
    with tempfile.TemporaryDirectory(dir=os.path.dirname(os.environ["TORCHINDUCTOR_CACHE_DIR"])) as folder:
        try:
            for rank in range(count):
                ours, theirs = multiprocessing.Pipe()
                pids[ours] = os.fork() or _be_a_rank(rank, count, folder, theirs, run)
                theirs.close()
            return _listen(pids)
        finally:
            for pid in pids.values():
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _be_a_rank(rank: int, count: int, folder: str, line: Connection, run: Callable[[], Any]) -> NoReturn:
    from harness.repro.training import join_as_rank

    try:
        heartbeat.listeners[:] = [lambda activity, patience: line.send(("beat", activity, patience))]
        join_as_rank(rank, count, folder)
        line.send(("outcome", run()))
        signal.pause()  # the others may still be reading from it
    finally:
        os._exit(1)


def _listen(pids: dict[Connection, int]) -> Any:
    lines = list(pids)
    activities = dict.fromkeys(lines, "loading the case")
    outcomes: dict[int, Any] = {}
    while len(outcomes) < len(lines):
        # A rank whose partner has died sees an error, so an error waits a moment for the news of a death.
        errors = [each for each in outcomes.values() if isinstance(each, UsageError)]
        ready: Any = multiprocessing.connection.wait(lines, timeout=0.5 if errors else None)
        if not ready:
            break
        for line in ready:
            try:
                kind, *content = line.recv()
            except EOFError:
                _die_like(pids, line, f"{activities[line]} on rank {lines.index(line)}")
            if kind == "beat":
                activities[line] = content[0]
                heartbeat.beat(*content)
            else:
                outcomes[lines.index(line)] = content[0]
    errors = [each for each in outcomes.values() if isinstance(each, UsageError)]
    return errors[0] if errors else outcomes[0]


def _die_like(pids: dict[Connection, int], dead: Connection, activity: str) -> NoReturn:
    status = os.waitstatus_to_exitcode(os.waitpid(pids.pop(dead), 0)[1])
    for pid in pids.values():
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    heartbeat.beat(activity)
    faulthandler.disable()  # the rank has printed its own stack
    if status < 0:
        os.kill(os.getpid(), -status)
    os._exit(abs(status))
