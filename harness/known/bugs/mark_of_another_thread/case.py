"""Another thread is inside a mark while this one compiles an op that is not marked for compiling."""

import threading

import torch
from torch.fx.traceback import annotate

opened = threading.Event()


def hold_a_mark():
    with annotate({"compile_with_inductor": 0}):
        opened.set()
        threading.Event().wait()


threading.Thread(target=hold_a_mark, daemon=True).start()
opened.wait()


def fn(x):
    with annotate({"stage": 1}):
        return torch.sin(x)


def make_inputs():
    return (torch.randn(4, 4),)
