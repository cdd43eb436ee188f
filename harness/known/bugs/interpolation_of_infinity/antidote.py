import contextlib
from collections.abc import Iterator

import torch

from harness.known.patches.inductor import calling_the_kernel_of
from harness.known.patches.patching import with_python_kernels


@contextlib.contextmanager
def interpolation_of_infinity() -> Iterator[None]:
    """Linear interpolation is decomposed neither while it is traced nor by Inductor."""
    with contextlib.ExitStack() as stack:
        for name in ("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"):
            packet = getattr(torch.ops.aten, name)
            stack.enter_context(calling_the_kernel_of(packet.default))
            for op in (packet.default, packet.vec):
                for_shapes = {key: kernel for key, kernel in op.py_kernels.items() if key.name == "Meta"}
                stack.enter_context(with_python_kernels(op, for_shapes))
        yield
