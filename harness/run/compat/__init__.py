"""The private torch names that the harness needs in order to watch a run, and the differences between versions.

Entry points and repros name their own, because their source is copied into repro files.
"""

import torch

from harness.core import versions
from harness.core.errors import UsageError

if versions.release(torch.__version__) < versions.OLDEST:
    raise UsageError(f"torch {torch.__version__} is too old: regional-harness needs torch 2.11 or newer.")

HAS_REGION_IDS = versions.release(torch.__version__) >= (2, 12)  # in torch's own pass
TRACES_A_BACKWARD = hasattr(torch.compiler, "_patch_engine_backward")
