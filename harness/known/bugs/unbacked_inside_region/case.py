"""Two data-dependent sizes that arise inside a region, in training."""

import torch
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {
    "partitioner": "min_cut",
    "config": {
        "torch._dynamo.config.capture_dynamic_output_shape_ops": True,
        "torch._dynamo.config.capture_scalar_outputs": True,
    },
}


def fn(x0, x4):
    with annotate(MARK):
        v1 = (x0 > 0).nonzero()[:, 0].to(x0.dtype)
        v3 = x0[x0 > 0]
    v5 = F.conv1d(x0, x4, padding=1)
    return v1, v5, v3


def make_inputs():
    return (torch.randn(4, 6), torch.randn(2, 4, 3).requires_grad_())
