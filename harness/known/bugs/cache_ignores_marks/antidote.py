from typing import Any

from torch._functorch._aot_autograd import autograd_cache
from torch.fx import GraphModule

from harness.known.patches.patching import Patch, around
from harness.repro.regions import annotations_of, calls_in


def cache_ignores_marks() -> Patch:
    """The annotations are part of AOTAutograd's cache key."""

    def describe(original: Any, details: Any, gm: GraphModule, *args: Any) -> None:
        original(details, gm, *args)
        details.annotations = [repr(annotations_of(node)) for node in calls_in(gm)]

    return around(autograd_cache.AOTAutogradCacheDetails, "__init__", describe)
