from harness.known.patches.partitioning import telling_apart
from harness.known.patches.patching import Patch
from harness.repro.regions import annotations_of


def cse_twin() -> Patch:
    """CSE merges only ops with equal annotations."""
    return telling_apart(lambda node: repr(annotations_of(node)))
