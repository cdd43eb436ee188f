from harness.known.patches.partitioning import telling_apart
from harness.known.patches.patching import Patch


def cse_joins_checkpoints() -> Patch:
    """CSE merges only ops of one checkpointed block."""
    return telling_apart(lambda node: repr(node.meta.get("ac_graph_id")))
