"""The table of motifs. A new motif is one row of one of these files."""

import random
from collections.abc import Sequence

from harness.generate.motifs.attention import ATTENTION
from harness.generate.motifs.decisions import DECISIONS
from harness.generate.motifs.kernels import KERNELS
from harness.generate.motifs.motif import Motif
from harness.generate.motifs.rewrites import REWRITES, WITHOUT_A_MOTIF
from harness.generate.motifs.shortcuts import SHORTCUTS

__all__ = ["MOTIFS", "WITHOUT_A_MOTIF", "Motif", "in_groups", "is_accounted_for"]

MOTIFS = [*REWRITES, *ATTENTION, *DECISIONS, *KERNELS, *SHORTCUTS]


def in_groups(motifs: Sequence[Motif], size: int, chance: random.Random | None = None) -> list[list[Motif]]:
    """Each group makes one program, since a compile costs more than the few ops of one motif."""
    sociable = [each for each in motifs if not each.stands_alone]
    if chance:
        chance.shuffle(sociable)
    groups = [sociable[start : start + size] for start in range(0, len(sociable), size)]
    groups += [[each] for each in motifs if each.stands_alone]
    return chance.sample(groups, len(groups)) if chance else groups


def is_accounted_for(rule: str) -> bool:
    return rule in WITHOUT_A_MOTIF or any(each.fires == rule for each in MOTIFS)
