"""Small programs about the structures that are rarest in others.

Those structures are slow to compile, so steering by cost passes them over. Yet most known findings have one of them.
"""

import itertools
import random

from harness.core.settings import Flags
from harness.generate.programs import Combinations, from_seed
from harness.program.features import features_of, placements_of
from harness.program.model import Program

# fmt: off
RARE = (
    "cond", "while_loop", "scan", "map", "subgraph", "subgraph_state", "subgraph_residual", "subgraph_writes",
    "reentrant", "callee", "hooks", "selective_decompose", "graph_break", "dynamic", "data_dependent",
    "effects", "assertions", "autocast", "autograd_function", "custom_op",
)
_COMPANIONS = (
    *RARE, "checkpoint", "selective", "inplace", "input_writes", "views", "random", "no_grad", "detach",
    "duplicates", "constants", "size_math", "strided", "empty", "module", "several",
)
# fmt: on
_MAX_OPS = 8
_CANDIDATES = 12


def focused(seed: str, flags: Flags, avoid: Combinations, max_ops: int) -> Program:
    """Of several candidates, the one that has most of a rare feature and a companion, and has them next to a mark."""
    source = random.Random(seed)
    avoid = list(avoid)
    pairs = [pair for pair in itertools.product(RARE, _COMPANIONS) if not any(set(each) <= set(pair) for each in avoid)]
    if not pairs:
        return from_seed(seed, flags, avoid, max_ops=max_ops)
    rare, companion = source.choice(pairs)

    def fit(program: Program) -> tuple[bool, ...]:
        features, placed = features_of(program), {each.split()[0] for each in placements_of(program)}
        return rare in features, companion in features, rare in placed, companion in placed

    seeds = (f"{seed}/{number}" for number in range(_CANDIDATES))
    return max((from_seed(each, flags, avoid, [rare, companion], min(max_ops, _MAX_OPS)) for each in seeds), key=fit)
