"""How a case is run: its SETTINGS, and the flags that override them."""

import tokenize
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from harness.errors import UsageError, nearest

COMPILE_KEY = "compile_with_inductor"
CASE_FORMAT = 1

ENTRIES = ("compile", "make_fx", "export", "reload")
PARTITIONERS = ("default", "min_cut")
DEPTHS = ("trace", "partition", "inductor")
# What asks for a region: `annotate`, or `nested_compile_region` with compile options.
TORCH_PASSES = {
    "annotate": "torch.fx.passes.regional_inductor:regional_inductor",
    "subgraph": "torch.fx.passes.regional_inductor_invoke_subgraph:regional_inductor_invoke_subgraph",
}
# Below `trace`, for blame only: the tracer without AOTAutograd.
TRACER_ONLY = "tracer"


@dataclass(frozen=True)
class Flags:
    """What the caller asked for. None leaves the choice to the case or the generator."""

    compiler: str | None = None
    entry: str | None = None
    partitioner: str | None = None
    depth: str | None = None
    device: str | None = None
    marking: str | None = None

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
    depth: str = "inductor"
    device: str = "cpu"
    marking: str = "annotate"
    dynamic: bool = False
    config: Mapping[str, Any] = field(default_factory=dict)

    @property
    def uses_torch_pass(self) -> bool:
        return self.compiler in TORCH_PASSES.values()


def resolve(written: object, flags: Flags) -> Settings:
    """Validate a case's SETTINGS and lay the flags over them."""
    if not isinstance(written, Mapping):
        raise UsageError(f"SETTINGS must be a dict, not {type(written).__name__}.")
    keys = ("entry", "partitioner", "dynamic", "config", "marking", "format")
    for key in written:
        if key not in keys:
            raise UsageError(f"Unknown setting {key!r}.{nearest(key, keys)} Settings: {', '.join(keys)}.")
    values = {**written, **flags.given()}
    if values.pop("format", CASE_FORMAT) != CASE_FORMAT:
        raise UsageError(f"The case has format {written['format']!r}; this release reads {CASE_FORMAT}.")
    choices = {"entry": ENTRIES, "marking": tuple(TORCH_PASSES), "partitioner": PARTITIONERS, "depth": DEPTHS}
    for key, allowed in choices.items():
        value = values.get(key, allowed[0])
        extra = (key, value) == ("depth", TRACER_ONLY) or (key == "partitioner" and ":" in str(value))
        if value not in allowed and not extra:
            raise UsageError(f"Unknown {key} {value!r}.{nearest(value, allowed)} Choices: {', '.join(allowed)}.")
    if values.get("dynamic") not in (None, True, False):
        raise UsageError(f"The setting 'dynamic' must be True or False, not {values['dynamic']!r}.")
    if not isinstance(values.get("config", {}), Mapping):
        raise UsageError("The setting 'config' must be a dict from dotted torch config names to values.")
    values.setdefault("compiler", TORCH_PASSES[values.get("marking", "annotate")])
    return Settings(**values)


@dataclass(frozen=True)
class Job:
    """A case's text and how to run it: all that a worker needs."""

    source: str
    flags: Flags = Flags()
    path: str | None = None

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
