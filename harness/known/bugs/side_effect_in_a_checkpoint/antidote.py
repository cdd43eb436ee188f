from typing import Any

import torch

from harness.known.patches.patching import Patch


def side_effect_in_a_checkpoint() -> Patch:
    """Dynamo's own switch for leaving such effects out of the backward is on."""
    config: Any = torch._dynamo.config
    return config.patch(skip_fwd_side_effects_in_bwd_under_checkpoint=True)
