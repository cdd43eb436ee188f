"""All that was seen of a case, in eager and at each depth. Rules read it, and change nothing."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from typing import Any

from harness.core.findings import Note, Raised, Skipped
from harness.core.graphs import Graph, Marks
from harness.core.names import Depth, Part
from harness.core.settings import Settings
from harness.run.calls import Leaves, Result, Watcher
from harness.run.compiled.births import Birth, Path
from harness.run.compiled.graph_log import RunLog
from harness.run.eager.log import EagerLog
from harness.run.eager.op import EagerOp
from harness.run.entries import Entry
from harness.run.targets import Target
from harness.run.trials import Trial

LARGE_BYTES = 16 << 20  # that are alive at once in eager


@dataclass(frozen=True)
class Failure:
    error: str
    raised: Raised
    compiling: bool


@dataclass(frozen=True, eq=False)
class EagerCall:
    trial: Trial
    result: Result
    rerun: Callable[[Watcher], Leaves]
    memo: dict[str, Any] = field(default_factory=dict)  # what the oracle has worked out from it


@dataclass(frozen=True, eq=False)
class LoggedCall:
    """One call, op by op: in eager, and through the graphs with no pass."""

    eager: EagerLog
    names: tuple[str, ...]  # of its results
    makers: Mapping[str, EagerOp]  # the op that last wrote each of them
    traced: RunLog = field(default_factory=RunLog)
    call: int = 0


@dataclass
class Run:
    """The calls made at one depth. The first is logged op by op, unless Inductor runs it."""

    results: list[Result] = field(default_factory=list)
    log: RunLog = field(default_factory=RunLog)
    failure: Failure | None = None
    overwritten: list[str] = field(default_factory=list)  # earlier results that a later call changed
    retained_bytes: int = 0
    compiles_again: str = ""  # why, if the same call does
    orders_that_differ: dict[int, list[str]] = field(default_factory=dict)  # of two ranks' collectives

    @property
    def stopped(self) -> bool:
        return bool(self.failure or self.orders_that_differ)


@dataclass(frozen=True, eq=False)
class Rewrite:
    """What one pass of a pipeline did."""

    name: str
    exact: bool
    graphs_before: tuple[Graph, ...]
    graphs: tuple[Graph, ...]
    log_before: RunLog
    run: Run

    @property
    def log(self) -> RunLog:
        return self.run.log


@dataclass(frozen=True, eq=False)
class Observation:
    settings: Settings
    entry: Entry
    target: Target
    eager: tuple[EagerCall, ...]
    logged: tuple[LoggedCall, ...]  # the first call, and any other that reaches more nodes
    watched_strides: Mapping[str, tuple[int, ...]]  # of the eager run that is logged
    control_flow: frozenset[str]
    graph_breaks: tuple[str, ...]  # Dynamo's reasons
    breaking_lines: frozenset[str]  # of the user's code, at which it broke graphs
    graphs: tuple[Graph, ...]
    births: tuple[Mapping[Path, Birth], ...]  # of each graph as it was traced
    births_are_stale: str  # what this torch lacks to tell them
    runs: Mapping[Depth, Run]
    has_state: bool
    own_backward: bool
    ranks: int
    sizes_vary: bool  # from call to call
    left_open: Marks  # by the compiled calls
    call: Callable[[Depth | None, Trial], Result]  # one more call at a depth that has run, or with None in eager
    on_inductors_draws: Callable[[int], EagerCall]  # the call of this number, with its regions uncompiled
    log_eagerly: Callable[[int], LoggedCall]  # the call of this number
    notes: tuple[Note | Skipped, ...]  # about what could not be run
    is_large: bool = False  # running it costs about as much as compiling it
    shortening: tuple[int, int] | None = None  # a long size of a large case's inputs, and what it may be cut to
    postponed: tuple[Trial, ...] = ()  # later calls that are left to a compile at that size
    not_interpreted: str = ""  # why Triton's interpreter could not run the kernels
    rewrites: tuple[Rewrite, ...] = ()  # by a pipeline's passes so far; `graphs` are those after the last
    parts: Set[Part] = frozenset({Part.TRACING, Part.COMPILER})
    repeats_exactly: bool = True  # on a GPU some ops do not
    exact: bool = True  # the run at depth `partition` must have the very bits of the run before

    @property
    def eager_log(self) -> EagerLog:
        return self.logged[0].eager

    @property
    def traced(self) -> Run:
        """The run with no pass."""
        return self.runs[Depth.TRACE]

    @property
    def partitioned(self) -> Run | None:
        """The run with the pass and without Inductor, if the pass got to its end."""
        run = self.runs.get(Depth.PARTITION)
        return None if run is None or (run.failure and run.failure.compiling) else run
