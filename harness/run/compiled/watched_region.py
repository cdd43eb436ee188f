"""The harness's stand-in for one of Inductor's artifacts."""

import contextlib
import itertools
import weakref
from typing import Any, ClassVar, Protocol
from unittest import mock

import torch

from harness.repro.draws import Draws
from harness.run.compat.inductor import AOTCompiledArtifact


class RegionRunner(Protocol):
    def run_region(self, watched: "WatchedRegion", args: tuple[Any, ...]) -> Any: ...


class WatchedRegion(AOTCompiledArtifact):
    """What a pass gets back from Inductor."""

    running: ClassVar[RegionRunner | None] = None  # the recorder whose graph was called last
    _saved: ClassVar[weakref.WeakValueDictionary[int, "WatchedRegion"]] = weakref.WeakValueDictionary()
    _tokens = itertools.count()
    _PREFIX = b"watched:"

    def __init__(
        self, recorder: RegionRunner, place: tuple[int, int], stand_in: Any, compiled: Any, draws: Draws | None = None
    ) -> None:
        """With `draws`, the compiled region also returns the random numbers that it drew."""
        self.recorder, self.place, self.stand_in, self.compiled = recorder, place, stand_in, compiled
        self.draws = draws

    def __call__(self, *args: Any) -> Any:
        return (WatchedRegion.running or self.recorder).run_region(self, args)

    @property
    def inner_fn(self) -> Any:  # type: ignore[override]
        """For a pass that builds an artifact of its own from this one."""
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or vars(self).get("compiled") is None:
            raise AttributeError(name)
        return getattr(self.compiled, name)

    def __deepcopy__(self, memo: Any) -> "WatchedRegion":
        return self

    def serialize(self) -> bytes:
        token = next(self._tokens)
        self._saved[token] = self
        return self._PREFIX + token.to_bytes(8, "big") + (self.compiled.serialize() if self.compiled else b"")

    @classmethod
    def loadable(cls) -> contextlib.AbstractContextManager[Any]:
        deserialize = AOTCompiledArtifact.deserialize

        def load(saved: bytes) -> Any:
            if not saved.startswith(cls._PREFIX):
                return deserialize(saved)
            saved = saved.removeprefix(cls._PREFIX)
            region = cls._saved[int.from_bytes(saved[:8], "big")]
            compiled = saved[8:] and deserialize(saved[8:])
            return cls(region.recorder, region.place, region.stand_in, compiled, region.draws)

        return mock.patch.object(AOTCompiledArtifact, "deserialize", staticmethod(load))


def region_called_by(node: torch.fx.Node) -> WatchedRegion | None:
    target = getattr(node.target, "__wrapped__", node.target)
    return target if isinstance(target, WatchedRegion) else None
