import torch
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}


def fn(edges):
    with annotate(MARK):
        result = torch.bucketize(0.1, edges)
    return result


def make_inputs():
    edges = torch.tensor([0, 0.1, 0.3], dtype=torch.float64)
    return (edges,)
