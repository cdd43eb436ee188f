from typing import Any

from torch._inductor import scheduler

from harness.known.patches.patching import Patch, around


def foreach_reads_too_early() -> Patch:
    """What several items of a foreach op read is not computed in their kernel."""

    def can_fuse(original: Any, producer: Any, consumer: Any) -> bool:
        items = consumer.snodes if consumer.is_foreach() and not producer.is_foreach() else []
        readers = [each for each in items if each.used_buffer_names() & producer.get_buffer_names()]
        return len(readers) < 2 and original(producer, consumer)

    return around(scheduler.ForeachKernelSchedulerNode, "can_fuse", can_fuse)
