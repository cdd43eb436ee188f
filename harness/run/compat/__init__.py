"""The private torch names that the harness needs in order to watch a run, and the differences between versions.

Entry points and repros name their own, because their source is copied into repro files.
"""

import torch

from harness.core import versions
from harness.core.errors import UsageError

if versions.release(torch.__version__) < versions.OLDEST:
    raise UsageError(f"torch {torch.__version__} is too old: regional-harness needs torch 2.13 or newer.")
