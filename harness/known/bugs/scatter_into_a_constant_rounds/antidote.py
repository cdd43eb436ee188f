import torch

from harness.known.patches.inductor import skipping_rules
from harness.known.patches.patching import Patch


def scatter_into_a_constant_rounds() -> Patch:
    """The rule leaves the types that float32 cannot hold."""
    wide = torch.float64, torch.int64, torch.int32
    return skipping_rules("joint_graph.scatter_upon_const_tensor", lambda match: match.kwargs["dtype"] in wide)
