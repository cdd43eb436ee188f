from typing import Any

import torch
import torch.utils.checkpoint

from harness.known.patches.patching import Patch


def rnn_runs_in_eager() -> Patch:
    """Dynamo's own switch for tracing these modules is on."""
    config: Any = torch._dynamo.config
    return config.patch(allow_rnn=True)
