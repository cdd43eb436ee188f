"""A trait is present where its fact holds, and absent where it does not."""

import pytest
import torch
from torch.fx.traceback import annotate

import harness
from harness.core.names import Depth, Stage
from harness.known.bug import torchs_bugs
from harness.known.spelling import names_that_never_match


def marked(function, value=0):
    def fn(x):
        with annotate({"compile_with_inductor": value}):
            return function(x)

    return fn


def twins(x):
    return marked(torch.sin)(x) + torch.sin(x)


def two_ids(x):
    return marked(torch.sin, {"inductor_region": 1})(x), marked(torch.cos, {"inductor_region": 2})(x)


def traits(fn, x):
    return set(harness.check(fn, x, entry="make_fx", depth="trace").verdict.traits)


SQUARE = torch.arange(4.0).view(2, 2)


def test_a_plain_case_has_only_these():
    assert traits(marked(torch.sin), SQUARE) == {"entry make_fx", "marking annotate", "marked sin"}


@pytest.mark.parametrize(
    ("trait", "fn", "x"),
    [
        ("training", marked(torch.sin), SQUARE.clone().requires_grad_()),
        ("marked sin on a strided tensor", marked(torch.sin), SQUARE.mT),
        ("an input is not finite", marked(torch.sin), SQUARE / 0),
        ("writes to an input", marked(torch.sin_), SQUARE),
        ("marked op that changes nothing", marked(lambda x: x * 1), SQUARE),
        ("tensor constant", marked(lambda x: x + torch.tensor([1.0, 2.0])), SQUARE),
        ("marked rand_like of f32", marked(torch.rand_like), SQUARE),
        ("has state", marked(torch.nn.Linear(2, 2)), SQUARE),
        ("has twins", twins, SQUARE),
        ("several ids", two_ids, SQUARE),
    ],
)
def test_a_trait(trait, fn, x):
    assert trait in traits(fn, x)


def test_every_name_in_a_known_finding_can_match():
    signs = [sign for bug in torchs_bugs().values() for sign in bug.signs]
    assert len(signs) > 60 and list(names_that_never_match([], [], "", signs)) == []


def test_depths_are_ordered_and_each_adds_a_stage():
    assert sorted(["inductor", Depth.TRACE, Depth.PARTITION], key=Depth) == ["trace", "partition", "inductor"]
    assert [depth.stage for depth in Depth] == list(Stage) == ["trace", "autograd", "pass", "inductor"]
