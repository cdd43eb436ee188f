"""A region keeps nothing alive after the call, and peak live bytes stay near those of the run with no pass."""

import gc
import itertools
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from harness.checks import Outcome, rule
from harness.core.findings import Finding
from harness.core.names import Depth, Part
from harness.core.recipe import Probe
from harness.repro.regions import ReplacingInductor, UncompiledRegion
from harness.repro.running import Run
from harness.repro.trees import tensors_in
from harness.run.observation import Observation

# A region holds its inputs until it returns and delivers its outputs at once, so some growth is its nature.
FACTOR = 3
SLACK_BYTES = 64 * 1024
KINDS = {"retained": "Tensors stay alive after a call", "peak": "Regions multiply peak memory"}


@rule(KINDS, rank=95, parts=[Part.COMPILER])
def check(observed: Observation) -> Iterator[Outcome]:
    plain = observed.traced
    for depth, run in observed.runs.items():
        if run.retained_bytes > plain.retained_bytes:
            expected, got = f"{plain.retained_bytes} bytes, as with no pass", f"{run.retained_bytes} bytes"
            probe = Probe.of(assert_regions_keep_nothing if depth == Depth.PARTITION else assert_nothing_is_kept)
            yield Finding("memory", "retained", depth, "Tensors stay alive after the call.", expected, got, probe=probe)
            break
    partition = observed.partitioned
    limit = FACTOR * plain.log.peak_bytes + SLACK_BYTES
    if partition and not partition.failure and partition.log.peak_bytes > limit:
        yield Finding(
            "memory",
            "peak",
            Depth.PARTITION,
            f"Peak live bytes are over {FACTOR} times those of the run with no pass.",
            f"at most {limit} bytes ({plain.log.peak_bytes} with no pass)",
            f"{partition.log.peak_bytes} bytes",
            probe=Probe.of(assert_peak_memory, limit=limit),
        )


def assert_nothing_is_kept(compiled: Run, state: Sequence[torch.Tensor]) -> None:
    def live_storages() -> list[weakref.ref[Any]]:
        gc.collect()
        tensors = [each for each in gc.get_objects() if type(each) is torch.Tensor]
        return [weakref.ref(tensor.untyped_storage()) for tensor in tensors]

    compiled(0)  # tracing itself may keep the first inputs
    before = live_storages()
    compiled(1)
    assert_freed([storage for storage in live_storages() if storage not in before], state)


def assert_regions_keep_nothing(
    compiled: Run, replacing_inductor: ReplacingInductor, state: Sequence[torch.Tensor]
) -> None:
    storages: list[weakref.ref[Any]] = []

    def watch(values: Any) -> None:
        storages.extend(weakref.ref(tensor.untyped_storage()) for tensor in tensors_in(values))

    class WatchedRegion(UncompiledRegion):
        def __call__(self, *args: Any) -> Any:
            results = self.gm(*args)
            watch([args, results])
            return results

    with replacing_inductor(WatchedRegion):
        compiled(0)
        storages.clear()  # tracing itself may keep the first inputs
        watch([compiled(1), compiled(2)])
    assert_freed(storages, state)


def assert_freed(storages: list[weakref.ref[Any]], state: Sequence[torch.Tensor]) -> None:
    for tensor in state:
        tensor.grad = None
    gc.collect()
    owned = [tensor.untyped_storage().data_ptr() for tensor in state]
    alive = [reference() for reference in storages]
    sizes = [storage.nbytes() for storage in alive if storage is not None and storage.data_ptr() not in owned]
    assert not sizes, f"expected every tensor to be freed, got live ones of {sizes} bytes"


def assert_peak_memory(compiled: Run, limit: int) -> None:
    with torch.profiler.profile(profile_memory=True) as profile:
        compiled(0)
    events = profile.profiler.kineto_results.events()  # type: ignore[union-attr]
    changes = sorted((event.start_ns(), event.nbytes()) for event in events if event.name() == "[memory]")
    peak = max(itertools.accumulate(size for _, size in changes))
    assert peak <= limit, f"expected at most {limit} bytes, got {peak}"
