import torch
from torch.fx.traceback import annotate

import harness


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = torch.nn.Linear(8, 32), torch.nn.Linear(32, 8)

    def forward(self, x):
        with annotate({"compile_with_inductor": 0}):
            hidden = torch.nn.functional.gelu(self.up(x))
        return x + self.down(hidden)


print(harness.check(Block(), torch.randn(4, 8)))
