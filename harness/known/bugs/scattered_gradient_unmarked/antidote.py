from harness.known.patches.partitioning import marking_replayed_views
from harness.known.patches.patching import Patch


def scattered_gradient_unmarked() -> Patch:
    """A replayed view that is not tagged as the backward's gets the annotations of the first one."""
    return marking_replayed_views(lambda node: "partitioner_tag" not in node.meta)
