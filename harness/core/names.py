"""How much of the compiler a run uses, and which part of it a finding is blamed on."""

import enum
import pkgutil
from pathlib import Path


class Word(str, enum.Enum):
    """Equal to its text, and printed as its text."""

    __str__ = str.__str__
    __repr__ = str.__repr__
    __format__ = str.__format__  # type: ignore[assignment]


class _Ordered(Word):
    """Members compare in the order of their definition, not of the alphabet."""

    def _distance_to(self, other: str) -> int:
        members: list[str] = list(type(self))
        return members.index(other) - members.index(self)

    def __lt__(self, other: str) -> bool:
        return self._distance_to(other) > 0

    def __le__(self, other: str) -> bool:
        return self._distance_to(other) >= 0

    def __gt__(self, other: str) -> bool:
        return self._distance_to(other) < 0

    def __ge__(self, other: str) -> bool:
        return self._distance_to(other) <= 0


class Stage(_Ordered):
    TRACE = "trace"
    AUTOGRAD = "autograd"
    PASS = "pass"
    INDUCTOR = "inductor"


class Depth(_Ordered):
    TRACER = "tracer"  # the tracer without AOTAutograd, for control runs only
    TRACE = "trace"
    PARTITION = "partition"
    INDUCTOR = "inductor"

    @property
    def stage(self) -> Stage:
        """The stage that this depth adds to the one before."""
        return list(Stage)[list(Depth).index(self)]


DEPTHS = (Depth.TRACE, Depth.PARTITION, Depth.INDUCTOR)  # those that users choose from


class Part(Word):
    """What an Observation is of. Only under a pipeline are they observed apart."""

    TRACING = "tracing"
    A_PASS = "a pass"
    COMPILER = "the compiler"


class Manner(Word):
    """How one call is made."""

    PLAIN = ""
    ONE_OUTPUT = "with a backward from one output"
    BACKWARD_TWICE = "with a second backward"
    NO_GRAD = "under no_grad"
    INFERENCE_MODE = "under inference_mode"


class Way(Word):
    """Calls that need a compile of their own. `check` makes them all, and `fuzz` on a share of its programs."""

    AGAIN = "a second backward, and another shape"
    WITHOUT_GRADIENTS = "no_grad and inference_mode"
    TWO_THREADS = "two threads"


def files_in(package: str) -> tuple[str, ...]:
    """A rule or an entry point is named by its file, so the names are known without importing torch."""
    folder = Path(__file__).parents[1].joinpath(*package.split("."))
    return tuple(module.name for module in pkgutil.iter_modules([str(folder)]))


ENTRIES = files_in("run.entries")
CHECKS = files_in("checks")
