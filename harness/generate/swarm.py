"""Swarm flags: each program switches most features off, so that it is dense in a few."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from harness.core.settings import Flags
from harness.generate.choices import Choices

# The chance that each feature is on.
# fmt: off
FEATURES = {
    "reduction": 0.3, "matmul": 0.25, "views": 0.3, "broadcast": 0.2, "movement": 0.2, "several": 0.2,
    "keywords": 0.25, "constants": 0.15, "duplicates": 0.2, "dead_code": 0.06, "aliased_outputs": 0.1,
    "nesting": 0.3, "other_keys": 0.2, "odd_values": 0.2, "ids": 0.25, "crossed_ids": 0.12, "configs": 0.2,
    "mixed_configs": 0.1, "decorator": 0.1, "helper": 0.06, "checkpoint": 0.14, "selective": 0.1,
    "inplace": 0.16, "input_writes": 0.1, "random": 0.1, "effects": 0.05, "assertions": 0.04,
    "dynamic": 0.08, "size_math": 0.08, "data_dependent": 0.05,
    "cond": 0.04, "while_loop": 0.015, "scan": 0.012, "map": 0.012, "subgraph": 0.05, "flex": 0.012,
    "marks_in_bodies": 0.6, "default_options": 0.3,
    "autograd_function": 0.06, "custom_op": 0.06, "no_grad": 0.07, "detach": 0.07, "autocast": 0.05,
    "module": 0.12, "graph_break": 0.07, "inference": 0.2,
    "float64": 0.1, "bfloat16": 0.1, "float16": 0.08, "casts": 0.05, "integers": 0.12, "booleans": 0.12,
    "strided": 0.16, "empty": 0.05, "zero_dim": 0.1, "non_finite": 0.07, "large": 0.07,
    "long": 0.05, "wide": 0.06, "many_regions": 0.06, "more_recompute": 0.2,
    "odd_inputs": 0.1, "hard_numbers": 0.03, "model": 0.03, "catalog": 0.04, "chunks": 0.01,
    "hooks": 0.02, "callee": 0.02, "reentrant": 0.02, "selective_decompose": 0.01,
    "subgraph_state": 0.012, "subgraph_residual": 0.012, "subgraph_writes": 0.012,
}
# fmt: on

# What an entry point or a pass does not support, so that a failure there would be no news.
UNSUPPORTED = {
    "make_fx": {"graph_break", "dynamic", "reentrant"},
    "export": {"graph_break", "dynamic"},
    "subgraph": {"graph_break"},
}
_CONFIG = {
    "random": ["torch._inductor.config.fallback_random"],
    "while_loop": ["torch._dynamo.config.capture_scalar_outputs"],
    "scan": ["torch._dynamo.config.capture_scalar_outputs"],
    "data_dependent": [
        "torch._dynamo.config.capture_dynamic_output_shape_ops",
        "torch._dynamo.config.capture_scalar_outputs",
    ],
}
# With `more_recompute`, one of these takes the min-cut partitioner off its usual path.
_RECOMPUTE = (
    ("torch._functorch.config.activation_memory_budget", 0.5),
    ("torch._functorch.config.activation_memory_budget", 0.1),
    ("torch._functorch.config.activation_memory_budget", 0.0),
    ("torch._functorch.config.aggressive_recomputation", True),
    ("torch._functorch.config.recompute_views", True),
)
# The share of programs that steer round known findings.
STEERING = 0.85


@dataclass(frozen=True)
class Swarm:
    features: frozenset[str]
    entry: str
    partitioner: str
    marking: str
    device: str
    config: tuple[tuple[str, Any], ...] = ()

    def __contains__(self, feature: str) -> bool:
        return feature in self.features

    def settings(self, used: Collection[str]) -> tuple[tuple[str, Any], ...]:
        """Only what differs from the defaults, and only the configs that the used features need."""
        config = {name: True for feature, names in _CONFIG.items() if feature in used for name in names}
        config.update(self.config)
        chosen = {"entry": self.entry, "partitioner": self.partitioner, "marking": self.marking}
        settings: dict[str, Any] = {**chosen, "dynamic": "dynamic" in self, "config": config}
        return tuple((key, v) for key, v in settings.items() if v and v not in ("compile", "default", "annotate"))


def draw_swarm(
    draw: Choices,
    flags: Flags,
    features: Collection[str] | None = None,
    always: Collection[str] = (),
    avoid: Iterable[Collection[str]] = (),
) -> Swarm:
    """`avoid` lists the combinations of features and settings that lead to known findings."""
    given, device = flags.given(), (flags.device or "cpu").partition(":")[0]
    entry = flags.entry or draw.pick(["compile"] * 4 + ["make_fx"] * 4 + ["export", "reload"])
    entry = "make_fx" if ":" in entry else entry  # a flag names a user's own tracer
    partitioner = flags.partitioner or draw.pick(["default", "min_cut"])
    sibling = flags.compiler is None and features is None and entry == "compile" and draw.chance(0.05)
    marking = given.get("marking", "subgraph" if sibling else "annotate")
    if entry == "make_fx" or ":" in partitioner:
        partitioner = "default"  # make_fx has none, and a flag names a user's own
    # Half the programs are plain, where little can hide a fault, and a few are crowded.
    density = 1.0 if features is not None else draw.pick([0.5, 0.5, 1.0, 1.0, 1.6])
    chances = FEATURES if features is None else dict.fromkeys(features, 0.5)
    on = {name for name, chance in chances.items() if draw.chance(chance * density)}
    if draw.chance(STEERING):
        for combination in avoid:
            if set(combination) <= {*on, *always, entry, partitioner, f"marking {marking}"}:
                on.discard(next((name for name in reversed(list(combination)) if name in on), ""))
    on = (on | set(always)) - UNSUPPORTED.get(entry, set()) - UNSUPPORTED.get(marking, set())
    if "dynamic" in on and features is None and draw.chance(0.6):
        on.add("size_math")
    if flags.ranks:
        on.add("collectives")
    if marking == "subgraph":
        on.add("subgraph")
    config: tuple[tuple[str, Any], ...] = (
        (draw.pick(_RECOMPUTE),) if "more_recompute" in on and partitioner == "min_cut" else ()
    )
    if "selective_decompose" in on and entry != "make_fx":
        config += (("torch._functorch.config.selective_decompose", True),)
    return Swarm(frozenset(on), entry, partitioner, marking, device, config)
