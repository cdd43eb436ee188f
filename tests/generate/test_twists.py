"""Motifs and their twists give cases that run, and none whose result torch leaves undefined."""

import contextlib
import random
from unittest import mock

import pytest
import torch
from hypothesis import find

import harness
from harness.generate.motifs import MOTIFS, Motif
from harness.generate.twists import OF_A_PIECE, OF_THE_WHOLE, Twisting, twisted
from harness.generate.twists.of_marks import put_in_a_checkpoint
from harness.program.text import joined
from harness.run.eager.defined import is_defined
from harness.triage.statements import StatementShrinker
from suites.support import regression

ROOMY = Motif("roomy", "p = (x.transpose(0, 1) + y).sum(1) * 2.5; p.sin()", dict.fromkeys("xy", "torch.randn(4, 4)"))
TWO_PIECES = joined([ROOMY.source(), Motif("product", "(s @ s.transpose(0, 1) + 1.5).sum(1)").source()])


@pytest.mark.filterwarnings("ignore")
def test_every_motif_runs_as_it_is_written_and_is_python_however_it_is_filled():
    assert len({each.name for each in MOTIFS}) == len(MOTIFS)
    assert [each.name for each in MOTIFS if not is_defined(each.source())] == []
    for motif in MOTIFS:
        assert len({motif.source(random.Random(seed)) for seed in range(8)}) > 1, motif.name


@pytest.mark.parametrize("twist", [*OF_A_PIECE, *OF_THE_WHOLE], ids=lambda each: each.__name__)
def test_each_twist_makes_another_case_that_runs(twist):
    attempts = (twisted(TWO_PIECES, twist, random.Random(seed)) for seed in range(10))
    assert any(each and each != TWO_PIECES and is_defined(each) for each in attempts)


@pytest.mark.parametrize("name", ["one_region", "cse_twin"])
def test_a_case_that_a_person_wrote_gets_many_twists_that_follow_from_their_seed(name):
    def source(seed):
        return Twisting(((regression(name).read_text(),),), str(seed)).source(is_defined)

    sources = list(map(source, range(12)))
    assert sources[0] == source(0) and len(set(sources)) > 8
    assert all("compile_with_inductor" in each and is_defined(each) for each in sources)


@pytest.mark.parametrize(
    ("undefined", "defined"),
    [
        ("(x * 1000).to(torch.int8)", "x.to(torch.int8)"),
        ("x.log().long()", "x.abs().add(1).log().long()"),
        ("m << 64", "m << 3"),
        ("x.index_put((picks,), y[picks] + picks[:, None].cumsum(0))", "x.index_put((picks,), y[picks], True)"),
        ("x.scatter(0, spread * 0, y)", "x.scatter(0, spread * 0, 1.0)"),
        ("x[:, 1:].add_(x[:, :-1])", "x[:, 3:].add_(x[:, :3])"),
        ("x.unfold(1, 3, 1).add_(1)", "x.unfold(1, 3, 3).add_(1)"),
        ("torch._foreach_add_([x, y], [z, x]); y", "torch._foreach_add_([x, y], [x, z]); y"),
    ],
)
def test_what_torch_leaves_undefined_is_no_program(undefined, defined):
    assert [is_defined(Motif("", each).source()) for each in (undefined, defined)] == [False, True]


def test_a_hole_in_capitals_gets_one_text_throughout():
    motif = Motif("alike", "x.sum({DIM}) + y.sum({DIM})")
    assert all(is_defined(motif.source(random.Random(seed))) for seed in range(10))


@pytest.mark.parametrize(
    ("code", "message"),
    [("x.{reduktion}()", "unknown hole.*reduction"), ("y = x", "end in an expression"), ("x +", "Python")],
)
def test_a_motif_that_cannot_be_read_is_named(code, message):
    with pytest.raises(harness.UsageError, match=message):
        Motif("mine", code).source()


def test_users_add_their_own_motifs():
    mine = harness.Motif("gate", "F.silu(x) * {y|row}")
    program = find(harness.programs(motifs=[mine], max_ops=1), lambda each: "silu(x)" in each.source)
    assert harness.check_case(program, depth="partition").ok


def test_the_shrinker_takes_pieces_and_wrappers_off_again():
    source = twisted(joined([ROOMY.source(), Motif("", "x.cos()").source()]), put_in_a_checkpoint, random.Random(0))

    def computes_a_cosine(text):
        names = {}
        with (
            contextlib.suppress(Exception),
            mock.patch.object(torch.Tensor, "cos", side_effect=InterruptedError) as cos,
        ):
            exec(text, names)
            names["fn"](*names["make_inputs"]())
        return cos.called

    smallest = StatementShrinker(source, computes_a_cosine).shrink()
    assert smallest.count("def ") == 2 and smallest.count("torch.randn") == 1, smallest
