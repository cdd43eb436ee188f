"""Running a case in eager: finding its state, choosing its calls, and logging them."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import torch

from harness.core.errors import UsageError, describe, nearest
from harness.core.findings import Skipped
from harness.core.names import Manner, Way
from harness.repro.trees import tensors_in
from harness.run import calls, observation
from harness.run.calls import Result, Watcher
from harness.run.case import Case
from harness.run.compat import configs
from harness.run.compat.annotations import pretending_to_compile
from harness.run.compat.autograd import without_autocast_cache
from harness.run.compat.collectives import COLLECTIVE, waiting_at_once
from harness.run.compat.control_flow import plain_control_flow
from harness.run.compat.ops import without_mkldnn
from harness.run.devices import adding_in_any_order
from harness.run.eager.log import EagerLog
from harness.run.frames import user_line
from harness.run.heartbeat import beat
from harness.run.limits import unusual_kinds
from harness.run.observation import EagerCall, LoggedCall
from harness.run.ranks import Ranks
from harness.run.same import first_difference
from harness.run.state.discovery import discover
from harness.run.state.snapshot import Snapshot
from harness.run.trials import Trial

T = TypeVar("T")
_LONG, _SHORT = 1024, 37  # rows or tokens; the short size is one that a model is unlikely to have


class EagerRuns:
    def __init__(self, case: Case, trials: list[Trial] | None = None) -> None:
        """With `trials`, the case has been observed before, so its state is known."""
        self.case = case
        self.calls: list[EagerCall] = []
        self.sizes_vary = False
        self.control_flow: set[str] = set()
        self.notes: list[Skipped] = []
        self.postponed: list[Trial] = []
        self._trials = trials
        snapshot = Snapshot() if trials is None else case.state.snapshot
        try:
            if trials is None:
                with case.environment():
                    require_eager(lambda: self._find_state(snapshot))
            with self.case.environment():
                self._run_all()
        except UsageError as error:
            error.args = (" ".join([str(error), *snapshot.shortcomings()]),)
            raise

    @contextlib.contextmanager
    def eagerly(self, watched: bool, as_if_compiling: bool = False, other_branches: bool = False) -> Iterator[None]:
        beat("eager", patience=10)
        plain_flex = watched or self.case.settings.device == "cpu"
        with (
            plain_control_flow(self.control_flow, plain_flex, other_branches),
            pretending_to_compile(as_if_compiling, to_optimizers=watched),
            torch.compiler.set_stance("force_eager"),  # for what the case compiles itself
            waiting_at_once(),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            yield

    def call_eagerly(self, trial: Trial, watcher: Watcher | None = None, **options: bool) -> Result:
        with self.eagerly(watcher is not None, **options):
            return calls.call(self.case, calls.calling(self.case.fn), trial, watcher)

    def log_call(self, call: int) -> LoggedCall:
        if call == 0:
            return self.first_log
        with self.case.environment():
            return self.log_eagerly(self.calls[call].trial)[0]

    def log_eagerly(self, trial: Trial, other_branches: bool = False) -> tuple[LoggedCall, Result]:
        """It takes the path that the case takes while it is traced, if that runs in eager."""

        def log(as_if_compiling: bool) -> tuple[LoggedCall, Result]:
            watcher = EagerLog(self.case.state.module_names())
            result = self.call_eagerly(trial, watcher, as_if_compiling=as_if_compiling, other_branches=other_branches)
            return LoggedCall(watcher, tuple(result.values()), watcher.makers_of(result.values())), result

        with without_autocast_cache():
            if not self.case.entry.whole_step:
                with contextlib.suppress(Exception):
                    return log(as_if_compiling=True)
            return log(as_if_compiling=False)

    def _find_state(self, snapshot: Snapshot) -> None:
        def meet(values: object) -> None:
            self.case.unusual_tensors.update(unusual_kinds(tensors_in(values)))

        with self.eagerly(watched=True):
            other, inputs = calls.draw_inputs(self.case, Trial()), calls.draw_inputs(self.case, Trial())
            meet(inputs)
            state = discover(self.case.fn, inputs, other, self.case.namespace, snapshot, meet)
        self.case = replace(self.case, state=state)

    def _run_all(self) -> None:
        trial = self._trials[0] if self._trials else Trial()
        first = require_eager(lambda: self.call_eagerly(trial))
        first.held.clear()
        log, logged = require_eager(lambda: self.log_eagerly(trial))
        self.first_log = log
        self.ranks = Ranks(together=bool(self.case.settings.ranks) or COLLECTIVE in log.eager.uses)
        self.add_call(trial, first)
        self.watched_strides = logged.strides
        # Some ops take another path while they are watched, so only a plain run can convict the case.
        self.unordered = adding_in_any_order({op.key.name for op in log.eager.ops}, self.case.settings.device)
        if self.unordered:
            reason = f"within the bound and not bit for bit, because `{self.unordered[0]}` adds with atomics here."
            self.notes.append(Skipped("the pass's numbers", reason))
        elif any(self.ranks.gather(first_difference(first.values(), logged.values()))):
            again = require_eager(lambda: self.call_eagerly(trial))
            if name := first_difference(first.values(), again.values()):
                raise UsageError(f"The case differs between two eager runs with the same seed, in {name}.")
        del logged
        for name in log.eager.places.config_names - set(known := configs.inductor_config_names()):
            raise UsageError(f"A mark names the unknown Inductor config {name!r}.{nearest(name, known)}")
        later = self._trials[1:] if self._trials else self._later_trials()
        if not self._trials and self.shortening and Way.AGAIN in self.case.ways:
            self.postponed = later if later[0].grow else later[1:]  # or that compile adds a call at another shape
            later = []
        for trial in later:
            try:
                self.add_call(trial, self.call_eagerly(trial))
            except Exception as error:
                other = "to other sizes" if trial.grow else trial.manner or "to other values"
                self.notes.append(Skipped("repeat", f"not applied {other}: eager raises {describe(error)}"))

    @property
    def is_large(self) -> bool:
        return self.first_log.eager.tracer.peak_bytes >= observation.LARGE_BYTES

    @property
    def shortening(self) -> tuple[int, int] | None:
        """Other values, a second backward, a recompile and another grad mode tell as much on a few rows as on many."""
        if not self.is_large or self.sizes_vary or self.ranks.count > 1 or not self.case.entry.guards_sizes:
            return None
        inputs = [each for name, each in self.calls[0].result.written.items() if name.startswith("input")]
        # The last size of an activation is the model's width.
        sizes = [size for each in inputs for size in (each.shape[:-1] if each.is_floating_point() else each.shape)]
        return (max(sizes), _SHORT) if max(sizes, default=0) >= _LONG else None

    def _later_trials(self) -> list[Trial]:
        def shapes(trial: Trial) -> list[torch.Size]:
            return [each.shape for each in calls.input_tensors(calls.draw_inputs(self.case, trial)).values()]

        def numbers(trial: Trial) -> list[float]:
            leaves = torch.utils._pytree.tree_leaves(calls.draw_inputs(self.case, trial))
            return [each for each in leaves if isinstance(each, int | float)]

        settings, first = self.case.settings, shapes(Trial())
        later = [Trial(1), Trial(2)]
        alike = [trial for trial in later if shapes(trial) == first]
        self.sizes_vary = alike != later
        if not self.case.entry.guards_sizes:
            later = [trial for trial in alike if numbers(trial) == numbers(Trial())]
        elif settings.dynamic and not self.sizes_vary:
            later[0] = Trial(1, grow=True)  # the next goes back, and may meet what was compiled for this one
        if not later or (settings.dynamic and not self.case.entry.guards_sizes):
            reason = f"not applied to other sizes or Python numbers, which {settings.entry} does not guard."
            self.notes.append(Skipped("repeat", reason))
        if len(self.calls[0].result.differentiable) > 1 and len(alike) == 2 and not self.case.entry.whole_step:
            later.append(Trial(3, manner=Manner.ONE_OUTPUT))
        return later

    def add_call(self, trial: Trial, result: Result) -> None:
        def rerun(watcher: Watcher) -> calls.Leaves:
            # The fused LSTM has no float64 form, so the bound would see none of the roundings inside it.
            is_fused = any(op.key.name == "mkldnn_rnn_layer" for op in self.first_log.eager.ops)
            with self.case.environment(), without_mkldnn() if is_fused else contextlib.nullcontext():
                return self.call_eagerly(trial, watcher).values()

        result.held.clear()
        self.calls.append(EagerCall(trial, result, self.ranks.shared(rerun)))


def require_eager(run: Callable[[], T]) -> T:
    try:
        return run()
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"The case raises in eager: {describe(error)}{user_line(error)}") from None
