from torch._inductor import config as inductor_config

from harness.known.patches.patching import Patch


def unread_draw_is_dropped() -> Patch:
    """This is torch's own switch for drawing as eager does."""
    return inductor_config.patch(fallback_random=True)
