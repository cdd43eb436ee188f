import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
SETTINGS = {"config": {"torch._dynamo.config.capture_scalar_outputs": True}}


def fn(x, start):
    with annotate(MARK):
        return torch.narrow(x.mT.contiguous().mT, -1, start, 2)


def make_inputs():
    return (torch.randn(5, 5), torch.tensor(2))
