"""All that was seen of a case, in eager and at each depth. Rules read it, and change nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from harness.core.findings import Note, Raised, Skipped
from harness.core.graphs import Graph
from harness.core.names import Depth
from harness.core.settings import Settings
from harness.run.calls import Leaves, Result, Trial, Watcher
from harness.run.eager import EagerLog
from harness.run.entries import Entry
from harness.run.recorder import RunLog
from harness.run.targets import Target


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


@dataclass
class Run:
    """The calls made at one depth. The first is logged op by op, unless Inductor runs it."""

    results: list[Result] = field(default_factory=list)
    log: RunLog = field(default_factory=RunLog)
    failure: Failure | None = None
    overwritten: list[str] = field(default_factory=list)  # earlier results that a later call changed
    retained_bytes: int = 0


@dataclass(frozen=True, eq=False)
class Observation:
    settings: Settings
    entry: Entry
    target: Target
    eager: tuple[EagerCall, ...]
    eager_log: EagerLog
    watched_strides: Mapping[str, tuple[int, ...]]  # of the eager run that is logged
    control_flow: frozenset[str]
    graph_breaks: tuple[str, ...]  # Dynamo's reasons
    graphs: tuple[Graph, ...]
    runs: Mapping[Depth, Run]
    has_state: bool
    notes: tuple[Note | Skipped, ...]  # about what could not be run

    @property
    def traced(self) -> Run:
        """The run with no pass."""
        return self.runs[Depth.TRACE]

    @property
    def partitioned(self) -> Run | None:
        """The run with the pass and without Inductor, if the pass got to its end."""
        run = self.runs.get(Depth.PARTITION)
        return None if run is None or (run.failure and run.failure.compiling) else run
