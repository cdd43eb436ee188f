"""Programs for each core-second."""

import argparse
import os
import resource
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.campaign import plan
from harness.campaign.pool import LocalPool, run_batch, with_twists_made
from harness.core.settings import Flags, Job
from harness.known import lists
from harness.known.lists import Known
from harness.sandbox.sandbox import Limits, Sandbox
from harness.triage.hunt import combinations_to_avoid, hunt_behind

_PLAIN_LOOP = f"{__name__}:plain_loop"


def plain_loop(jobs: list[Job]) -> Iterator[tuple[float, float]]:
    """What one would write without the harness. Yields the seconds in Python, and those in the C++ compiler."""
    import torch
    from torch._dynamo.backends.common import aot_autograd
    from torch.utils._pytree import tree_leaves

    from harness.run.case import loaded
    from harness.run.compat.dynamo import reset_compiler
    from harness.run.heartbeat import beat

    def step(case: Any, fn: Any) -> object:
        torch.manual_seed(0)
        inputs, _ = case.make_inputs()
        outputs = tree_leaves(fn(*inputs))
        if roots := [each for each in outputs if each.requires_grad]:
            torch.autograd.backward(roots, [torch.ones_like(each) for each in roots])
        return outputs, [each.grad for each in inputs]

    for job in jobs:
        beat("the plain loop", patience=10)
        with loaded(job) as case, case.environment():
            reset_compiler()
            backend = aot_autograd(fw_compiler=case.compiler, bw_compiler=case.compiler, partition_fn=case.partitioner)
            try:
                compiled = torch.compile(case.fn, backend=backend, dynamic=case.settings.dynamic)
                torch.testing.assert_close(step(case, compiled), step(case, case.fn), equal_nan=True)
            except Exception:  # a finding or a false alarm; either way the work is done
                continue
    yield tuple(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))  # type: ignore[misc]


def _batches(
    seed: int, sandbox: Sandbox, flags: Flags, count: int, sources: Sequence[str] = ()
) -> list[list[plan.Planned]]:
    """Without the first round of motifs, which is not like the rest of a campaign."""
    avoid = combinations_to_avoid(lists.builtin(), sandbox.torch_version)
    start = 5 * plan.BATCH
    batches = plan.Plan(seed, flags, avoid, weights=plan.only(*sources) if sources else {}).batches(
        start, start + count
    )
    return [with_twists_made(sandbox, each) for each in batches]


def against_a_plain_loop(arguments: argparse.Namespace) -> dict[str, float]:
    """Both sides start from the same warm process, on one core. They take turns, batch by batch."""
    os.chdir(Path(__file__).resolve().parents[2])
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    seconds = dict.fromkeys(("plain", "inductor", "inductor_with_antidotes", "partition", "trace"), 0.0)
    in_python = 0.0
    with Sandbox() as sandbox:
        flags = Flags(entry="compile", marking="annotate", depth="inductor")
        run_batch(sandbox, plan.jobs_of(_batches(-1, sandbox, flags, 6)[0]), Known())  # builds the headers
        antidotes = hunt_behind(sandbox, lists.builtin(), flags).antidotes
        for jobs in map(plan.jobs_of, _batches(arguments.seed, sandbox, flags, arguments.programs, arguments.source)):
            for side in seconds:
                started = time.perf_counter()
                if side == "plain":
                    sandbox.restart()
                    ((own, _),) = sandbox.run(_PLAIN_LOOP, jobs, warm_for="inductor")
                    in_python += own
                elif side == "inductor_with_antidotes":  # as four in five of a campaign's batches run
                    run_batch(sandbox, [replace(job, antidotes=antidotes) for job in jobs], lists.builtin())
                else:
                    run_batch(
                        sandbox, [replace(job, flags=replace(flags, depth=side)) for job in jobs], lists.builtin()
                    )
                seconds[side] += time.perf_counter() - started
        peak = sandbox.peak_bytes
    os.sched_setaffinity(0, cores)
    return {
        **{f"{side}_programs_per_core_second": arguments.programs / spent for side, spent in seconds.items()},
        **{f"{side}_ratio": seconds["plain"] / spent for side, spent in seconds.items() if side != "plain"},
        "torch_python_seconds_per_program": in_python / arguments.programs,
        "highest_possible_inductor_ratio": seconds["plain"] / in_python,
        "peak_worker_megabytes": peak / 2**20,
    }


def two_workers(arguments: argparse.Namespace) -> dict[str, float]:
    seconds = {}
    for workers in (1, 2):
        pool = LocalPool(workers, Limits(), None)
        batches = _batches(arguments.seed, pool.sandboxes[0], Flags(depth="partition"), 4 * arguments.programs)
        for sandbox in pool.sandboxes:
            run_batch(sandbox, [batches[0][0].job], Known())
        started = time.perf_counter()
        for future in [pool.submit(batch, Known()) for batch in batches]:
            future.result()
        seconds[workers] = time.perf_counter() - started
        pool.close()
    return {"two_workers_ratio": seconds[1] / seconds[2]}
