"""The generator's quality: what it reaches, that it is valid, and what it shrinks to."""

import functools
import itertools
import warnings

import pytest
from hypothesis import find, given, settings

import harness
from harness.campaign import plan
from harness.core.settings import Flags, Job
from harness.generate.ops import OPS
from harness.generate.programs import from_seed
from harness.program.features import features_of, mark_shapes, placements_of
from harness.program.model import Block, Input, Program, Step, Value
from harness.run import calls
from harness.run.case import loaded
from harness.run.compat.control_flow import plain_control_flow
from harness.triage.shrink import Shrinker, narrowed_to

AT_A_BOUNDARY = [
    *("inplace", "input_writes", "views", "random", "effects", "assertions", "size_math", "data_dependent"),
    *("cond", "while_loop", "scan", "subgraph", "flex", "autograd_function", "custom_op", "no_grad", "detach"),
    *("autocast", "module", "helper", "checkpoint", "selective", "duplicates", "near_duplicates", "keywords"),
    *("several", "integers", "booleans", "matmul", "reduction", "broadcast"),
]
AROUND_A_MARK = ["checkpoint", "selective", "cond", "while_loop", "scan", "subgraph", "helper", "no_grad", "autocast"]
OTHERS = [
    *("nesting", "other_keys", "odd_values", "ids", "crossed_ids", "configs", "mixed_configs", "decorator"),
    *("graph_break", "dynamic", "float64", "bfloat16", "float16", "strided", "empty", "zero_dim", "non_finite"),
    *("long", "wide", "one_op", "inference", "make_fx", "export", "reload", "min_cut", "sibling_pass"),
]


@functools.cache
def sample():
    return [from_seed(str(number), Flags()) for number in range(4000)]


def test_every_op_is_reached():
    assert len(OPS) >= 120
    assert {op.name for op in OPS if op.feature != "collectives"} - {
        step.op for program in sample() for step in program.steps()
    } == set()


def test_every_feature_is_reached_inside_across_and_around_marks():
    reached = set().union(*map(placements_of, sample()), *map(features_of, sample()))
    wanted = [f"{name} {place}" for name in AT_A_BOUNDARY for place in ("inside", "across")]
    wanted += [*(f"{name} around" for name in AROUND_A_MARK), "graph_break inside", *OTHERS]
    assert set(wanted) - reached == set()


def test_the_pairs_that_matter_are_reached():
    programs = [features_of(each) for each in sample()]
    boundary = [
        "inplace",
        "views",
        "random",
        "checkpoint",
        "ids",
        "configs",
        "dynamic",
        "duplicates",
        "strided",
        "subgraph",
    ]
    pairs = [*itertools.combinations(boundary, 2), *itertools.product(boundary, ["min_cut", "reload"])]
    pairs += [(name, entry) for name in boundary if name != "dynamic" for entry in ("make_fx", "export")]
    assert [pair for pair in pairs if not any(each.issuperset(pair) for each in programs)] == []


def test_sizes_and_depths():
    def depth(body):
        return max(
            (("annotate" in each.header) + depth(each.body) for each in body if isinstance(each, Block)), default=0
        )

    lengths = {len(program.steps()) for program in sample()}
    ops, inputs, outputs = map(max, zip(*(shape for program in sample() for shape in mark_shapes(program))))
    assert lengths >= set(range(1, 41))
    assert max(depth(program.body) for program in sample()) == 4
    assert ops >= 64 and min(inputs, outputs) >= 16


def assert_runs_in_eager(program):
    with (
        loaded(Job(program.source, Flags(depth="trace"))) as case,
        plain_control_flow(set(), True),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        assert calls.call(case, calls.calling(case.fn), calls.Trial()).outputs, program


def test_programs_are_valid_by_construction():
    for program in sample()[:400]:
        assert_runs_in_eager(program)


@given(harness.programs())
def test_so_are_those_of_the_public_strategy(program):
    assert_runs_in_eager(program)


def test_steering_reaches_more_pairs_for_each_op():
    def pairs_per_op(programs):
        reached = {pair for each in programs for pair in itertools.combinations(sorted(features_of(each)), 2)}
        return len(reached) / sum(len(each.steps()) for each in programs)

    batches = plan.Plan(0, Flags(), weights=plan.only("random")).batches(stop=300)
    steered = [each.program for batch in batches for each in batch]
    assert pairs_per_op(steered) > 1.2 * pairs_per_op(sample()[:300])


@pytest.mark.parametrize("placed", ["checkpoint around", "inplace across"])
@pytest.mark.nightly
def test_hypothesis_shrinks_to_a_few_lines(placed):
    strategy = harness.programs(features=[placed.split()[0], "views", "matmul"])
    smallest = find(strategy, lambda program: placed in placements_of(program), settings=settings(max_examples=500))
    assert len(smallest.steps()) <= 4, smallest


@pytest.mark.parametrize("placed", ["checkpoint around", "inplace across", "cond around", "random inside"])
def test_the_shrinker_gets_down_to_a_few_ops(placed):
    largest = max(
        (each for each in sample()[:600] if placed in placements_of(each)), key=lambda each: len(each.steps())
    )
    smallest = Shrinker(largest, lambda program: placed in placements_of(program)).shrink()
    assert len(largest.steps()) > 20 and len(smallest.steps()) <= 4, smallest


def test_the_shrinker_drops_outputs_beside_a_dead_op_that_it_must_keep():
    x, y, dead = (Value(name, (4,), "float32") for name in ("x", "y", "dead"))
    program = Program((Input(x), Input(y)), (Step("sin", "torch.sin({0})", ("x",), (dead,)),), ("x", "y"))
    assert len(Shrinker(program, lambda each: "sin" in each.source).shrink().outputs) == 1


@pytest.mark.parametrize("result", ["output[1]", "gradient of input[1]"])
def test_a_program_is_narrowed_to_one_result_and_keeps_only_the_inputs_that_its_values_need(result):
    inputs = tuple(Input(Value(name, (4,), "float32")) for name in "xyz")
    steps = tuple(Step("sin", "torch.sin({0})", (name,), (Value(name * 2, (4,), "float32"),)) for name in "xyz")
    narrowed = narrowed_to(Program(inputs, steps, ("xx", "yy", "zz")), result)
    assert (narrowed.inputs, narrowed.body, narrowed.outputs) == (inputs, steps[1:2], ("yy",))
    smallest = Shrinker(narrowed, lambda each: each.inputs[:2] == inputs[:2] and bool(each.body)).shrink()
    assert smallest.inputs == inputs[:2]


def test_users_add_their_own_ops():
    mine = harness.Op("softsign", "F.softsign({0})", bound=1)
    program = find(harness.programs(ops=[mine], features=[]), lambda each: "softsign" in each.source)
    assert harness.check_case(program, depth="partition").ok
