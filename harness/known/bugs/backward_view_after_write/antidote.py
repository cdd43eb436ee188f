from harness.known.patches.partitioning import marking_replayed_views
from harness.known.patches.patching import Patch


def backward_view_after_write() -> Patch:
    """A replayed view with no `seq_nr`, or that passes for a sum, gets the annotations of the first one."""
    return marking_replayed_views(lambda node: "seq_nr" not in node.meta or "is_gradient_acc" in node.meta)
