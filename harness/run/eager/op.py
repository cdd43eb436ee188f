"""One op of the eager run, with all that the rules ask about it."""

from dataclasses import dataclass, field

from harness.core.graphs import Marks
from harness.run.frames import Site
from harness.run.tracer import Key


@dataclass(eq=False)
class EagerOp:
    key: Key
    marks: Marks | None  # None where the rules allow more than one answer
    backward: bool
    view: bool
    line: str
    module: str
    index: int
    site: Site = ()  # a backward op's begins with that of its forward op
    outer_marks: Marks | None = None  # those round the outermost higher-order op that it runs in
    inlined_marks: Marks | None = None  # the same, once nested compile regions are inlined
    either: list[Marks] = field(default_factory=list)  # the answers allowed where `marks` is None, if they are known
    unlinked: bool = False  # of the backward of a write through a view, which torch does not trace back to that write
    random: bool = False
    block: int | None = None  # the innermost checkpointed block that it runs in
    checkpointed: bool = False
    recomputed: bool = False
    must_be_saved: bool = False  # by the policy of a selective checkpoint
    origin: str = ""  # for a backward op, the autograd node that ran it, or SUM_OF_GRADIENTS
    sources: list["EagerOp"] = field(default_factory=list)  # the ops that last wrote what it reads
    memory: list["EagerOp"] = field(default_factory=list)  # for a view or a write: all those on the same storage
    live: bool = False  # a result depends on it
    kept: bool = False  # its result is still alive when the backward begins

    @property
    def allowed(self) -> list[Marks]:
        """For its nodes. Empty if that is not known."""
        return self.either if self.marks is None else [self.marks]

    @property
    def on_written_memory(self) -> bool:
        return not all(each.view for each in self.memory)
