"""Running cases in a worker process, where a crash, a hang or runaway memory is a finding."""

import contextlib
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import dacite
import psutil

from harness.core.errors import UsageError
from harness.core.findings import Finding, Raised, Verdict, death_as_a_finding
from harness.core.names import Depth
from harness.core.recipe import Probe
from harness.core.settings import Job, Settings, resolve
from harness.sandbox.checkout import Build
from harness.sandbox.clock import Clock

# Loads this very package, and the pure Python that it needs, by path. The other interpreter then needs only torch.
_BOOTSTRAP = """
import importlib.util, pathlib, sys
descriptor, *paths = sys.argv[1:]
packages, paths = paths[:2], paths[2:]
sys.path[:] = [*(each for each in paths if each not in sys.path), *sys.path]
for package in map(pathlib.Path, packages):
    spec = importlib.util.spec_from_file_location(package.parent.name, package)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
from harness.sandbox.worker import serve
serve(int(descriptor))
"""
_WORKER = "harness.sandbox.worker"
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Limits:
    seconds: float = 10  # of its own time without a sign of life; steps that are slow by nature get a multiple
    megabytes: int = 3072

    @staticmethod
    def for_one_case() -> "Limits":
        """A user's model may be large."""
        return Limits(30, psutil.virtual_memory().total >> 21)


class OutOfTime(Exception):
    """The sandbox's deadline passed, or it was told to stop."""


class Died(Exception):
    def __init__(self, kind: str, how: str, activity: str, output: str) -> None:
        super().__init__(f"{how} during {activity}")
        self.kind, self.how, self.activity, self.output = kind, how, activity, output


class Sandbox:
    """One worker at a time, forked from a process that has torch imported and warm."""

    def __init__(
        self,
        limits: Limits | None = None,
        device: str | None = None,
        python: str | None = None,
        verbose: bool = False,
        torch_in: Path | None = None,
    ) -> None:
        """`torch_in` is a folder to import from before any other."""
        self.limits = limits or Limits()
        self.deadline = float("inf")  # on the monotonic clock
        self.peak_bytes = 0
        self._on_cpu = device in (None, "cpu")
        try:
            self._folder = Path(tempfile.mkdtemp(prefix="regional-harness-"))
            self._printed = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115  # it outlives a cleaner
        except OSError as error:
            raise UsageError(f"Cannot use the temporary folder: {error.strerror}. Set TMPDIR to another.") from None
        fcntl.fcntl(self._printed, fcntl.F_SETFL, os.O_APPEND)
        self._listener: Callable[[str, float], None] | None = None
        self._line: Connection | None = None
        self._build: Build | str = ""  # or why torch does not load
        self._pid = 0
        self._depth = Depth.PARTITION  # the deepest that the server is warm for
        environment = {**os.environ, "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        environment.update(TORCHINDUCTOR_COMPILE_THREADS="1", PYTHONHASHSEED="0")
        environment.setdefault("SYMPY_CACHE_SIZE", "20000")  # so that more of Inductor's index arithmetic is reused
        environment.pop("CI", None)  # Inductor is stricter where this is set, and a verdict must not depend on it
        if self._on_cpu:
            environment["CUDA_VISIBLE_DEVICES"] = ""  # a process that has touched CUDA cannot fork
        else:
            environment["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # so that importing torch does not touch it
        paths = [*map(str, filter(None, [torch_in])), os.getcwd()]
        if python is None:
            paths += filter(None, sys.path)
        ours, theirs = socket.socketpair()
        packages = [dacite.__file__, str(Path(__file__).parents[1] / "__init__.py")]
        command = [python or sys.executable, "-c", _BOOTSTRAP, str(theirs.fileno()), *packages, *paths]
        self._control = Connection(ours.detach())
        with theirs:
            try:
                self._server = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=2 if verbose else self._printed,
                    stderr=2 if verbose else self._printed,
                    pass_fds=[theirs.fileno()],
                    env=environment,
                    start_new_session=True,
                )
            except OSError as error:
                shutil.rmtree(self._folder)
                raise UsageError(f"Cannot run {command[0]}: {error.strerror}.") from None

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._line:
            _end(self._pid)
            self._line.close()
            self._line = None
        if self._server.poll() is None:
            _end(self._server.pid)
        self._server.wait()
        self._control.close()
        self._printed.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def build(self) -> Build:
        self._build = self._build or self._from_server()
        if isinstance(self._build, str):
            raise UsageError(self._build)
        return self._build

    @property
    def torch_version(self) -> str:
        return self.build.version

    @contextlib.contextmanager
    def telling(self, listener: Callable[[str, float], None]) -> Iterator[None]:
        """It gets the worker's heartbeats."""
        self._listener = listener
        try:
            yield
        finally:
            self._listener = None

    def examine(self, job: Job) -> Verdict:
        """Run one case on torch's own path. The worker is kept for the next."""
        outcome = self.examine_many([job])[0]
        if isinstance(outcome, UsageError):
            raise outcome
        return outcome

    def examine_quickly(self, job: Job) -> Verdict:
        """With all its kernels in one quick build. What this finds is still to be confirmed in a fresh worker."""
        outcome = self.examine_many([job], together=job.flags.depth == Depth.INDUCTOR)[0]
        if isinstance(outcome, UsageError):
            raise outcome
        return outcome

    def examine_many(
        self, jobs: list[Job], together: bool = False, stop_early: bool = False
    ) -> list[Verdict | UsageError]:
        """With `together`, C++ kernels are built in one go. A case that the worker dies of then runs on its own.

        With `stop_early`, only the outcomes up to the first hang come back, so that it is reported at once.
        """
        outcomes = self._examine_together(jobs) if together and not jobs[0].flags.ranks else {}
        while waiting := [number for number in range(len(jobs)) if number not in outcomes]:
            depth = jobs[waiting[0]].flags.depth or Depth.INDUCTOR
            try:
                for at, outcome in self.run(f"{_WORKER}:examine_each", [jobs[n] for n in waiting], warm_for=depth):
                    outcomes[waiting[at]] = outcome
            except Died as death:
                culprit = next(number for number in waiting if number not in outcomes)
                outcomes[culprit] = self._verdict_on(jobs[culprit], death)
                if stop_early and death.kind == "hang":
                    return [outcomes[number] for number in range(culprit + 1)]
        return [outcomes[number] for number in range(len(jobs))]

    def _examine_together(self, jobs: list[Job]) -> dict[int, Verdict | UsageError]:
        """By number, of the jobs that got to their end. After a death the others get one more try."""
        outcomes: dict[int, Verdict | UsageError] = {}
        task, depth = f"{_WORKER}:examine_together", jobs[0].flags.depth or Depth.INDUCTOR
        waiting = list(range(len(jobs)))
        for _ in range(2):
            at = 0
            with contextlib.suppress(Died):
                for at, outcome in self.run(task, [jobs[number] for number in waiting], warm_for=depth):
                    if outcome is not None:
                        outcomes[waiting[at]] = outcome
            waiting = [number for number in waiting if number not in outcomes and number != waiting[at]]
            if not waiting:
                break
        return outcomes

    def run(self, task: str, *arguments: Any, warm_for: str = Depth.PARTITION) -> Iterator[Any]:
        """Call a generator function, named MODULE:NAME, in the worker."""
        depth = Depth.INDUCTOR if warm_for == Depth.INDUCTOR else Depth.PARTITION
        if self._line is None or depth > self._depth:
            self._start(depth)
        assert self._line is not None
        try:
            self._line.send((task, arguments))
            yield from self._listen(self._line)
        except BaseException:
            self.restart()
            raise

    def restart(self) -> None:
        """End the worker and drop its caches. The next case gets a fresh one."""
        self._stop()
        shutil.rmtree(self._folder / "cache", ignore_errors=True)

    def _start(self, depth: Depth) -> None:
        self.restart()
        assert self.torch_version
        self._printed.truncate(0)
        ours, theirs = socket.socketpair()
        with ours, theirs, socket.socket(fileno=os.dup(self._control.fileno())) as channel:
            with contextlib.suppress(ConnectionError):  # the server has died, and its last words are read next
                self._control.send((depth if self._on_cpu else "", str(self._folder / "cache")))
                socket.send_fds(channel, [b"."], [theirs.fileno()])
            self._pid = self._from_server()
            self._line = Connection(ours.detach())
            self._depth = max(depth, self._depth)
        needed = psutil.Process(self._server.pid).memory_info().rss >> 20
        if needed > self.limits.megabytes:
            raise UsageError(f"Torch alone takes {needed} MB, and --memory allows {self.limits.megabytes}. Raise it.")

    def _stop(self) -> int | None:
        if self._line is None:
            return None
        _end(self._pid)
        self._line.close()
        self._line = None
        with contextlib.suppress(EOFError, OSError):
            return self._control.recv()
        return None

    def _from_server(self) -> Any:
        while not self._control.poll(_POLL_SECONDS):
            if time.monotonic() > self.deadline:
                raise OutOfTime
        try:
            return self._control.recv()
        except (EOFError, OSError):
            last = self._output().strip().splitlines()[-1:] or ["no output"]
            raise UsageError(f"The worker process could not start: {last[0]}") from None

    def _listen(self, line: Connection) -> Iterator[Any]:
        activity, patience = "loading the case", 20.0
        measured, since_it_was_heard = time.monotonic(), Clock(self._pid)
        while True:
            now = time.monotonic()
            if now > self.deadline:
                raise OutOfTime
            if now - measured > _POLL_SECONDS:
                measured = now
                if self._resident_bytes() > self.limits.megabytes << 20:
                    raise self._death("memory", f"used more than {self.limits.megabytes} MB", activity)
            if not line.poll(_POLL_SECONDS):
                if since_it_was_heard.seconds() > self.limits.seconds * patience:
                    os.kill(self._pid, signal.SIGUSR1)  # asks for its stack
                    time.sleep(0.1)
                    raise self._death("hang", f"made no progress for {self.limits.seconds * patience:g} s", activity)
                continue
            try:
                kind, *content = line.recv()
            except (EOFError, OSError):
                time.sleep(0.02)  # let it finish dying, or the status would be that of our own signal
                status = self._stop() or 0
                how = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with {status}"
                raise self._death("crash", how, activity) from None
            since_it_was_heard = Clock(self._pid)
            if kind == "beat":
                activity, patience = content
                if self._listener:
                    self._listener(activity, patience)
            elif kind == "item":
                yield content[0]
                activity, patience = "loading the case", 20.0
            elif kind == "lost":
                raise self._death("crash", content[0], activity)
            elif kind == "fault":
                raise RuntimeError(f"The harness failed in its worker:\n{content[0]}")
            else:
                return

    def _resident_bytes(self) -> int:
        with contextlib.suppress(psutil.Error):
            resident = psutil.Process(self._pid).memory_info().rss
            self.peak_bytes = max(self.peak_bytes, resident)
            return resident
        return 0

    def _death(self, kind: str, how: str, activity: str) -> Died:
        return Died(kind, how, activity, self._output())

    def _output(self) -> str:
        size = os.fstat(self._printed.fileno()).st_size
        text = os.pread(self._printed.fileno(), 20_000, max(0, size - 20_000)).decode(errors="replace")
        start = max(text.rfind("Fatal Python error"), text.rfind("(most recent call first)") - 40, 0)
        return text[start:][:2000]

    def _verdict_on(self, job: Job, death: Died) -> Verdict | UsageError:
        if death.kind == "memory" and (death.activity.startswith("eager") or self._runs_alone(job)):
            return UsageError(
                f"The harness {death.how} on this case, during {death.activity}. "
                "It holds the results of several runs at once, so raise --memory."
            )
        if death.activity.startswith("eager"):
            return UsageError(f"The case {death.how} while it ran in eager.")
        if death.activity.startswith("loading the case"):
            return UsageError(f"The case {death.how} while loading.")
        try:
            (verdict,) = self.run(f"{_WORKER}:outline_of", job)
        except Died:
            verdict = Verdict(resolve({}, job.flags), self.torch_version)
        if isinstance(verdict, Verdict):
            verdict.findings.append(self._finding_on(death, verdict.settings))
        return verdict

    def _runs_alone(self, job: Job) -> bool:
        try:
            return list(self.run(f"{_WORKER}:runs_alone", job)) == [True]
        except Died:
            return False

    def _finding_on(self, death: Died, settings: Settings) -> Finding:
        finding = death_as_a_finding(death.kind, death.how, death.activity, settings.depth)
        finding.raised = Raised(death.output)
        seconds = self.limits.seconds * (10 if settings.depth == Depth.INDUCTOR else 1) + 15
        if settings.device == "cpu":
            limits = {"seconds": seconds, "megabytes": self.limits.megabytes}
            finding.probe = Probe("harness.repro.probes:assert_finishes", limits)
        else:
            finding.probe = Probe("harness.repro.probes:assert_finishes_here", {"seconds": seconds})
        return finding


def _end(pid: int) -> None:
    for end in (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            end(pid, signal.SIGKILL)


def interpreter_in(name: str) -> str:
    """Of a virtual environment, or else the name itself."""
    return str(Path(name, "bin", "python")) if Path(name).is_dir() else name
