"""Export of a function that returns an instance of a subclass of `OrderedDict`, as models in transformers do."""

import collections

import torch

SETTINGS = {"entry": "export"}


class Output(collections.OrderedDict):
    def __setitem__(self, key, value):
        super().__setitem__(key, value)
        super().__setattr__(key, value)


def flatten(output):
    return list(output.values()), list(output)


torch.utils._pytree.register_pytree_node(Output, flatten, lambda values, keys: Output(zip(keys, values)))


def fn(x):
    output = Output()
    output["y"] = x.sin()
    return output


def make_inputs():
    return (torch.randn(4),)
