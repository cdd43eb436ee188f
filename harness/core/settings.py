"""How a case is run: its SETTINGS, and the flags that override them."""

import tokenize
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.names import DEPTHS, ENTRIES, Depth, Way
from harness.core.validation import load, one_of

COMPILE_KEY = "compile_with_inductor"
CASE_FORMAT = 1
MOST_RANKS = 64
KERNELS = ("cpp", "triton")
CPU_BACKEND = "torch._inductor.config.cpu_backend"  # which says the same as `kernels`

PARTITIONERS = {
    "default": "torch._functorch.partitioners:default_partition",
    "min_cut": "torch._functorch.partitioners:min_cut_rematerialization_partition",
}
# What asks for a region: `annotate`, or `nested_compile_region` with compile options.
TORCH_PASSES = {
    "annotate": "torch.fx.passes.regional_inductor:regional_inductor",
    "subgraph": "torch.fx.passes.regional_inductor_invoke_subgraph:regional_inductor_invoke_subgraph",
}


@dataclass(frozen=True)
class Flags:
    """What the caller asked for. None leaves the choice to the case or the generator."""

    compiler: str | None = None
    entry: str | None = None
    partitioner: str | None = None
    depth: str | None = None
    device: str | None = None
    marking: str | None = None
    ranks: str | None = None
    kernels: str | None = None

    def given(self) -> dict[str, str]:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        if self.compiler == TORCH_PASSES["subgraph"]:
            given.setdefault("marking", "subgraph")
        return given

    def arguments(self) -> list[str]:
        names = {"compiler": "pass"}
        return [word for key, value in self.given().items() for word in (f"--{names.get(key, key)}", value)]


@dataclass(frozen=True)
class Settings:
    compiler: str = TORCH_PASSES["annotate"]
    entry: str = "compile"
    partitioner: str = "default"
    depth: Depth = Depth.INDUCTOR
    device: str = "cpu"
    marking: str = "annotate"
    dynamic: bool | None = False  # None is torch.compile's own default
    config: Mapping[str, Any] = field(default_factory=dict)
    ranks: int | None = None  # processes that the harness starts and joins
    kernels: str = "cpp"  # on a CPU; a GPU gets Triton's

    @property
    def interprets_kernels(self) -> bool:
        return (self.kernels, self.device, self.depth) == ("triton", "cpu", Depth.INDUCTOR)

    @property
    def uses_torch_pass(self) -> bool:
        return self.compiler in TORCH_PASSES.values()

    @property
    def has_own_tracer(self) -> bool:
        return ":" in self.entry

    @property
    def partitioner_name(self) -> str:
        """As MODULE:NAME."""
        return PARTITIONERS.get(self.partitioner, self.partitioner)


@dataclass(frozen=True)
class Written:
    """What a case's SETTINGS may hold."""

    entry: str = Settings.entry
    partitioner: str = Settings.partitioner
    dynamic: object = Settings.dynamic
    config: Mapping[Any, Any] = field(default_factory=dict)
    marking: str = Settings.marking
    format: object = CASE_FORMAT
    ranks: object = None
    kernels: str = Settings.kernels


def resolve(settings: object, flags: Flags) -> Settings:
    """Validate a case's SETTINGS and lay the flags over them."""
    written = load(Written, settings, "setting")
    if written.format != CASE_FORMAT:
        raise UsageError(f"The case has format {written.format!r}; this release reads {CASE_FORMAT}.")
    given = flags.given()
    marking = one_of("marking", given.get("marking", written.marking), list(TORCH_PASSES))
    partitioner = given.get("partitioner", written.partitioner)
    if ":" not in str(partitioner):
        one_of("partitioner", partitioner, list(PARTITIONERS))
    entry = given.get("entry", written.entry)
    depth = given.get("depth", Settings.depth)
    if depth != Depth.TRACER:
        one_of("depth", depth, DEPTHS)
    kernels = "triton" if written.config.get(CPU_BACKEND) == "triton" else written.kernels
    return Settings(
        compiler=given.get("compiler", TORCH_PASSES[marking]),
        entry=entry if ":" in str(entry) else one_of("entry", entry, ENTRIES),
        partitioner=partitioner,
        depth=Depth(depth),
        device=given.get("device", Settings.device),
        marking=marking,
        dynamic=one_of("value for 'dynamic'", written.dynamic, [True, False, None]),
        config=written.config,
        ranks=rank_count(given.get("ranks", written.ranks)),
        kernels=one_of("kernels", given.get("kernels", kernels), KERNELS),
    )


def rank_count(value: object) -> int | None:
    if value is not None and not (str(value).isdecimal() and 0 < int(str(value)) <= MOST_RANKS):
        raise UsageError(f"The number of ranks must be a whole number from 1 to {MOST_RANKS}, not {value!r}.")
    return None if value is None else int(str(value))


@dataclass(frozen=True)
class Job:
    """A case's text and how to run it: all that a worker needs."""

    source: str
    flags: Flags = Flags()
    path: str | None = None
    ways: tuple[Way, ...] = tuple(Way)
    antidotes: tuple[str, ...] = ()  # each as MODULE:NAME
    unmarked: tuple[str, ...] = ()  # the sites of ops that lose their marks just before the pass
    optimised: bool = False  # kernels that are built together get Inductor's own -O3

    @staticmethod
    def from_file(path: str | Path, flags: Flags) -> "Job":
        try:
            # tokenize.open reads as Python does: a byte-order mark, a coding line, any line ending.
            with tokenize.open(path) as file:
                return Job(file.read(), flags, str(Path(path).resolve()))
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        except (SyntaxError, UnicodeError) as error:
            raise UsageError(f"{path} is not UTF-8 text and names no other encoding ({error}).") from None
