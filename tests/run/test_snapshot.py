"""Whatever a step changes is put back, or named."""

import array
import collections
import functools
import itertools
import logging
import random
import types
from dataclasses import dataclass

import numpy
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.fx.traceback import annotate

import harness
from suites.support import scaled

MARK = {"compile_with_inductor": 0}


@dataclass
class Piece:
    """An object, a way to change it, and a way to see all of it."""

    value: object
    change: object
    look: object
    can_be_put_back: bool = True


class Slotted:
    __slots__ = ("extra", "inner")


class Plain:
    pass


def a_tensor(change):
    tensor = torch.arange(3.0)
    return Piece(tensor, lambda: change(tensor), lambda: (tensor.dtype, tensor.tolist(), tensor.requires_grad))


def a_block(numbers):
    return Piece(numbers, lambda: numbers.__setitem__(0, 7), lambda: list(numbers))


def a_torch_generator():
    source = torch.Generator()
    return Piece(source, lambda: torch.rand(1, generator=source), lambda: source.get_state().tolist())


def a_numpy_generator():
    source = numpy.random.default_rng(0)
    return Piece(source, source.random, lambda: str(source.bit_generator.state))


def an_old_numpy_generator():
    source = numpy.random.RandomState(0)
    return Piece(source, source.rand, lambda: str(source.get_state()))


def a_python_random():
    source = random.Random(0)
    return Piece(source, source.random, source.getstate)


def an_iterator():
    items = iter(list(range(999)))
    return Piece(items, lambda: next(items), items.__length_hint__)


def a_count():
    count = itertools.count()
    return Piece(count, lambda: next(count), lambda: repr(count), can_be_put_back=False)


def a_generator():
    numbers = (number for number in range(999))
    return Piece(numbers, lambda: next(numbers), lambda: numbers.gi_frame.f_locals.get("number"), can_be_put_back=False)


def a_set():
    members = {1, 2}
    return Piece(members, lambda: members.symmetric_difference_update({2, 3}), lambda: sorted(members))


def a_counting_closure():
    count = 0

    def bump():
        nonlocal count
        count += 1

    return Piece(bump, bump, lambda: count)


LEAVES = [
    *(functools.partial(a_tensor, change) for change in (torch.Tensor.zero_, lambda t: t.resize_(9).zero_())),
    functools.partial(a_tensor, lambda t: t.data.add_(1)),
    functools.partial(a_tensor, lambda t: setattr(t, "data", t.data.double())),
    functools.partial(a_tensor, lambda t: t.add_(torch.ones(3, requires_grad=True))),
    lambda: a_block(numpy.zeros(2)),
    lambda: a_block(bytearray(2)),
    lambda: a_block(array.array("i", [0])),
    *(a_torch_generator, a_numpy_generator, an_old_numpy_generator, a_python_random),
    *(an_iterator, a_count, a_generator, a_set, a_counting_closure),
]


def in_a_sequence(kind, inner):
    items = kind(inner)
    return Piece(items, lambda: items.append(len(items)), lambda: list(map(id, items)))


def in_a_mapping(kind, inner):
    table = kind(enumerate(inner))
    return Piece(table, lambda: table.update({0: table.pop(0), "new": 1}), lambda: [*table, *map(id, table.values())])


def in_an_object(kind, inner):
    holder = kind()
    holder.inner = inner
    return Piece(holder, lambda: setattr(holder, "extra", 1), lambda: hasattr(holder, "extra"))


def in_a_constant(make, inner):
    return Piece(make(inner), lambda: None, lambda: None)


HOLDERS = [
    *(functools.partial(in_a_sequence, kind) for kind in (list, collections.deque)),
    *(functools.partial(in_a_mapping, kind) for kind in (dict, collections.OrderedDict)),
    *(functools.partial(in_an_object, kind) for kind in (Plain, Slotted, types.SimpleNamespace, torch.nn.Module)),
    functools.partial(in_a_constant, tuple),
    functools.partial(in_a_constant, lambda inner: functools.partial(print, *inner)),
    functools.partial(in_a_constant, lambda inner: lambda: inner),
]
NESTS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.tuples(st.sampled_from(HOLDERS), st.lists(inner, min_size=1, max_size=3)),
    max_leaves=8,
)


def built(nest, pieces):
    if isinstance(nest, tuple):
        holder, inner = nest
        pieces.append(holder([built(each, pieces) for each in inner]))
    else:
        pieces.append(nest())
    return pieces[-1].value


@settings(max_examples=scaled(25))
@given(NESTS, st.randoms(use_true_random=False))
def test_any_nest_is_put_back_or_named(nest, chance):
    pieces = []
    root = built(nest, pieces)
    changed = [piece for piece in pieces if chance.random() < 0.7]
    # The harness does not look into a logger, so the step reaches each piece only through the nest.
    hidden = logging.Logger("changes")
    hidden.changes = [piece.change for piece in changed]

    @torch.compiler.disable
    def change_all(root=root):
        for change in hidden.changes:
            change()

    def step(x):
        change_all()
        return x.sin()

    before = [piece.look() for piece in pieces]
    notes = " ".join(harness.check(step, torch.ones(2), depth="trace").notes)
    left = [piece for piece, seen in zip(pieces, before) if piece.look() != seen]
    assert not [piece for piece in left if piece.can_be_put_back]
    assert ("could not put back root" in notes) == bool(left)


def test_a_refusal_names_what_could_not_be_put_back():
    scales = itertools.count(1)
    with pytest.raises(harness.UsageError, match=r"differs between two eager runs.*could not put back scales"):
        harness.check(lambda x: x * next(scales), torch.ones(2), depth="trace")


STEPS = 0


class Counting(torch.autograd.Function):
    backwards = 0

    @staticmethod
    def forward(context, x):
        return x.sin()

    @staticmethod
    @torch.compiler.disable
    def backward(context, gradient):
        global STEPS
        STEPS += 1
        Counting.backwards += 1
        return gradient


def test_globals_and_class_attributes_that_only_the_backward_changes():
    harness.check(lambda x: Counting.apply(x), torch.ones(2, requires_grad=True), depth="trace")
    assert (STEPS, Counting.backwards) == (0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", [pytest.param("Mixtral", marks=pytest.mark.nightly), "GPTNeoX"])
def test_a_model_that_installs_hooks_on_its_first_call(name):
    transformers = pytest.importorskip("transformers", reason="needs the extra `models`")
    sizes = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 2, "use_cache": False}
    asked = {"output_hidden_states": True}
    if name == "Mixtral":
        sizes |= {"num_key_value_heads": 1, "num_local_experts": 2, "experts_implementation": "batched_mm"}
        asked["output_router_logits"] = True

    def made():
        torch.manual_seed(0)
        return getattr(transformers, f"{name}ForCausalLM")(getattr(transformers, f"{name}Config")(**sizes))

    def call(model, ids):
        with annotate({"stage": 0}):
            return dict(model(input_ids=ids, **asked))

    model, ids = made(), torch.arange(8)[None]
    report = harness.check(model, input_ids=ids, **asked, depth="partition").raise_for_findings()
    assert report.coverage["values"]["judged"] >= 3
    torch.testing.assert_close(call(model, ids), call(made(), ids), rtol=0, atol=0)
