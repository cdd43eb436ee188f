"""The ways of calling that need a compile of their own, which must leave the plain run's graphs alone."""

from dataclasses import dataclass, field
from typing import Any

import torch

from harness.core.names import Depth, Manner, Way
from harness.run.observation import Observation
from harness.run.trials import Trial

_LEAST_FOR_THREADS = 1024  # elements; Inductor gives a smaller loop to one thread


@dataclass(frozen=True)
class OtherWay:
    trials: list[Trial]
    threads: int | None = None
    config: dict[str, Any] = field(default_factory=dict)
    shortened: tuple[int, int] | None = None  # a long size of the inputs, and what it is cut to

    def __str__(self) -> str:
        words = [str(trial) for trial in self.trials if str(trial)]
        return "on 2 threads" if self.threads == 2 else ", then ".join(words) or "again"


def other_ways(plain: Observation, ways: tuple[Way, ...]) -> dict[Way, OtherWay]:
    """Those that can differ from the plain run."""
    found = {}
    training, entry = bool(plain.eager[0].result.differentiable), plain.entry
    shortened = plain.shortening
    threads = 1 if shortened else None  # on a few rows, more would mostly wait for each other
    if Way.AGAIN in ways:
        twice = training and not entry.whole_step
        trials = [Trial(manner=Manner.BACKWARD_TWICE if twice else Manner.PLAIN), *plain.postponed]
        if entry.guards_sizes and not plain.settings.dynamic and not plain.sizes_vary:
            trials.append(Trial(1, grow=True))
        if twice or len(trials) > 1:
            config = _for_a_second_backward(plain)
            found[Way.AGAIN] = OtherWay(trials, threads, config=config, shortened=shortened)
    if Way.WITHOUT_GRADIENTS in ways and entry.guards_sizes and not plain.own_backward:
        manners = [Manner.NO_GRAD, Manner.INFERENCE_MODE] if training else [Manner.INFERENCE_MODE]
        trials = [Trial(seed, manner=each) for seed, each in enumerate(manners)]
        found[Way.WITHOUT_GRADIENTS] = OtherWay(trials, threads, shortened=shortened)
    if Way.TWO_THREADS in ways and _has_parallel_kernels(plain) and torch.get_num_threads() == 1:
        found[Way.TWO_THREADS] = OtherWay([Trial()], threads=2, shortened=shortened)
    return found


def _has_parallel_kernels(plain: Observation) -> bool:
    if plain.settings.depth != Depth.INDUCTOR or plain.settings.device != "cpu" or plain.settings.kernels != "cpp":
        return False
    sizes = (sample.shape.numel() for sample in plain.traced.log.samples.values())
    return any(graph.regions for graph in plain.graphs) and max(sizes, default=0) >= _LEAST_FOR_THREADS


def _for_a_second_backward(plain: Observation) -> dict[str, Any]:
    """Under export, or with dynamic sizes, a backward is compiled before `retain_graph` can be seen.

    Torch then refuses `retain_graph`, and its message tells the user to set this config.
    """
    ahead = any(graph.compiled_ahead for graph in plain.graphs)
    return {"torch._functorch.config.donated_buffer": False} if ahead else {}
