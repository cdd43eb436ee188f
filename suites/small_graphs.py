"""Every small marked graph, built directly, with no tracing.

An op reads any set of the ops before it, or else the input. What no op reads is returned. Each op is unmarked or has
one of two region ids. In a variant, one op is a write, a view, or an op of several results.
"""

import itertools
from dataclasses import dataclass, replace

import pytest

from harness.api import shared_sandbox
from harness.core.settings import Job
from harness.triage.lab import Lab
from harness.triage.naming import name_known

SIZES = [1, 2, 3, pytest.param(4, marks=pytest.mark.nightly)]
_NAMES = "abcd"
# By the number of operands. Each place has a function of its own, so that no two ops are twins.
_PLAIN = {1: ("sin", "cos", "tanh", "sigmoid"), 2: ("add", "add", "mul", "sub"), 3: ("addcmul",) * 4}
_WRITES = {1: "exp_", 2: "add_", 3: "addcmul_"}
_CASE = """import operator

import torch

SETTINGS = {{"entry": "make_fx"}}
aten, graph = torch.ops.aten, torch.fx.Graph()


def call(region, op, *operands):
    node = graph.call_function(op, operands)
    if region:
        node.meta["custom"] = {{"compile_with_inductor": {{"inductor_region": region}}}}
    return node


x = graph.placeholder("x")
{lines}
graph.output(({results},))
fn = torch.fx.GraphModule({{}}, graph)


def make_inputs():
    return (torch.randn(3, 3),)
"""


@dataclass(frozen=True)
class SmallOp:
    name: str
    function: str
    operands: tuple[str, ...]
    region: int = 0  # for unmarked

    def __str__(self):
        return f"{self.name}={self.function}({','.join(self.operands)})" + (f"@{self.region}" if self.region else "")

    def lines(self):
        overload = "Tensor" if self.function.rstrip("_") in ("add", "mul", "sub") else "default"
        call = f"call({self.region}, aten.{self.function}.{overload}, {', '.join(self.operands)})"
        if self.function != "sort":
            return [f"{self.name} = {call}"]
        items = f"[call({self.region}, operator.getitem, both, at) for at in range(2)]"
        return [f"both = {call}", f"{self.name}, {self.name}_indices = {items}"]


@dataclass(frozen=True)
class SmallGraph:
    ops: tuple[SmallOp, ...]

    def __str__(self):
        return " ".join(map(str, self.ops))

    @property
    def source(self):
        """As a case file."""
        read = {name for op in self.ops for name in op.operands}
        results = [op.name for op in self.ops if op.name not in read]
        results += [f"{op.name}_indices" for op in self.ops if op.function == "sort"]
        return _CASE.format(lines="\n".join(line for op in self.ops for line in op.lines()), results=", ".join(results))


def all_of_size(size):
    for shape in _shapes(size):
        for ops in _variants(shape):
            for regions in _markings(size):
                yield SmallGraph(tuple(replace(op, region=region) for op, region in zip(ops, regions)))


def _shapes(size):
    def choices_at(place):
        sets = (each for count in range(place + 1) for each in itertools.combinations(_NAMES[:place], count))
        return [SmallOp(_NAMES[place], _PLAIN[len(each) or 1][place], each or ("x",)) for each in sets]

    return itertools.product(*map(choices_at, range(size)))


def _variants(ops):
    yield ops
    for place, op in enumerate(ops):
        others = ["t", "sort"] if len(op.operands) == 1 else []
        for function in (_WRITES[len(op.operands)], *others):
            yield (*ops[:place], replace(op, function=function), *ops[place + 1 :])


def _markings(size):
    """Swapping the two ids changes nothing, so the first marked op has the first."""
    markings = itertools.product(range(3), repeat=size)
    return [regions for regions in markings if next(filter(None, regions), None) == 1]


def wrong_ones(graphs, flags, known):
    """Each with its findings."""
    sandbox, wrong = shared_sandbox(flags.device), {}
    jobs = [Job(graph.source, replace(flags, depth="partition", entry=None), ways=()) for graph in graphs]
    for graph, job, verdict in zip(graphs, jobs, sandbox.examine_many(jobs)):
        assert not isinstance(verdict, Exception), f"{graph.source}\n{verdict}"
        if not verdict.holds:
            wrong[graph] = name_known(verdict, job, Lab.of(sandbox), known).findings
    return wrong
