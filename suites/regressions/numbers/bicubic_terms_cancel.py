"""Where the terms of a bicubic interpolation cancel, its error is that of the terms."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
DEPTH = "partition"


def fn(image):
    with annotate(MARK):
        r0 = F.interpolate(image, size=(9, 7), mode="bicubic")
        r1 = F.interpolate(image, size=(5, 6), mode="bicubic", align_corners=True)
    return (r0, r1)


def make_inputs():
    image = torch.randn(4, 8, 3, 19)
    return (image,)
