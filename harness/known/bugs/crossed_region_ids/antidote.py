from torch.fx.passes import regional_inductor as regional

from harness.known.patches.patching import Patch, around
from harness.known.patches.the_pass import id_of, scoop_in_rounds


def crossed_region_ids() -> Patch:
    """Each id is partitioned in the graph as the ids before have left it."""
    return around(regional._RegionScooper, "scoop_regions", lambda scoop, gm: scoop_in_rounds(scoop, gm, id_of))
