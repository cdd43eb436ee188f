"""logsigmoid of a tensor whose size depends on data, with gradients."""

import torch
import torch.nn.functional as F

SETTINGS = {
    "entry": "make_fx",
    "config": {
        "torch._dynamo.config.capture_dynamic_output_shape_ops": True,
        "torch._dynamo.config.capture_scalar_outputs": True,
    },
}


def fn(x0):
    v3 = torch.cat([x0[x0 > 0], x0[x0 < 0]])
    v4 = F.logsigmoid(v3)
    return v4


def make_inputs():
    return (torch.randn(4, 4).requires_grad_(),)
