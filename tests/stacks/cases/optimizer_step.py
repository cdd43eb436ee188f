"""A whole step, with an optimizer whose state does not exist yet."""

import torch
from torch.fx.traceback import annotate

model = torch.nn.Linear(4, 4, bias=False)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)


def fn(x):
    with annotate({"compile_with_inductor": 0}):
        loss = torch.sin(model(x)).mean()
    loss.backward()
    optimizer.step()
    return loss.detach()


def make_inputs():
    return (torch.randn(4, 4),)
