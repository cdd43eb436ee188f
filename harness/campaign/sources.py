"""Where a campaign's programs come from. Each source has a name, and a weight at each depth."""

import functools
import random
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from harness.core.names import Depth
from harness.core.settings import Flags
from harness.generate import catalog
from harness.generate.motifs import MOTIFS, Motif, in_groups
from harness.generate.programs import from_seed
from harness.generate.twists import Twisting, suits
from harness.program.edits import on_two_threads, with_inductors_own_draws
from harness.program.features import features_of, mark_shapes, pairs_of, placements_of
from harness.program.model import Program, TextProgram
from harness.program.text import joined

CANDIDATES = 3  # of which the most novel is run
PIECES = 3  # motifs or samples of the catalog in one program
_FILLINGS = 6  # of a motif's holes, of which the first that runs is taken
_PRECISIONS: tuple[list[str], ...] = ([], ["bfloat16"], [], ["float16"], ["bfloat16"])
# These call Dynamo for their bodies, or build a large template, at the cost of many ops.
_SLOW = {"cond", "while_loop", "scan", "map", "flex"}


@dataclass(frozen=True)
class Order:
    """What a source is asked for."""

    campaign: str  # its seed
    seed: str  # of this program
    number: int  # of programs that this source has given at this depth
    flags: Flags
    avoid: list[list[str]]
    max_ops: int
    corpus: Sequence[str] = ()
    kept: Sequence[str] = ()  # programs that reached something new in Inductor
    tried: Counter[object] = field(default_factory=Counter)  # the traits of the random programs so far

    @property
    def chance(self) -> random.Random:
        return random.Random(self.seed)

    def twisting(self, *pieces: Sequence[str]) -> Twisting:
        return Twisting(tuple(map(tuple, pieces)), self.seed, self.flags.entry)


@dataclass(frozen=True)
class Source:
    draw: Callable[[Order], Program | Twisting]
    without_inductor: float
    through_inductor: float
    is_text: bool = False  # its programs are marked with `annotate`, and have no collectives

    def weight_for(self, flags: Flags) -> float:
        if self.is_text and (flags.ranks or flags.given().get("marking") == "subgraph"):
            return 0
        return self.through_inductor if flags.depth == Depth.INDUCTOR else self.without_inductor


def _random(order: Order, always: Collection[str] = (), features: Collection[str] | None = None) -> Program:
    seeds = [f"{order.seed}/{number}" for number in range(CANDIDATES)]
    candidates = [from_seed(each, order.flags, order.avoid, always, order.max_ops, features) for each in seeds]
    rated = [(_traits(each), each) for each in candidates]
    traits, program = max(rated, key=lambda each: _novelty(each[0], each[1], order.tried))
    order.tried.update(traits)
    has_inductors_draws = order.flags.depth == Depth.INDUCTOR and order.number % 2
    return with_inductors_own_draws(program) if has_inductors_draws else program


def _traits(program: Program) -> list[object]:
    shapes = {tuple(map(int.bit_length, shape)) for shape in mark_shapes(program)}
    return [*pairs_of(features_of(program)), *sorted(placements_of(program)), *sorted(shapes)]


def _novelty(traits: list[object], program: Program, tried: Counter[object]) -> float:
    """What is new in a program, for its size."""
    cost = 10 + sum(6 if step.op in _SLOW else 1 for step in program.steps())
    return sum(1 / (1 + tried[each]) for each in traits) ** 0.4 / cost


def _small(order: Order, most: int) -> Order:
    return replace(order, max_ops=min(order.max_ops, most))


def _dynamic_sizes(order: Order) -> Program:
    flags = replace(order.flags, entry=order.flags.entry or "compile")
    return _random(replace(_small(order, 8), flags=flags), ["dynamic", "size_math"], features=["views", "reduction"])


def _checkpoints(order: Order) -> Program:
    flags = replace(order.flags, entry=order.flags.entry or "compile")
    others = ["selective", "matmul", "random", "duplicates", "nesting", "more_recompute"]
    return _random(replace(_small(order, 12), flags=flags), ["checkpoint"], features=others)


def _subgraphs(order: Order) -> Program:
    return _random(_small(order, 12), ["subgraph", "stacked"], features=["subgraph"])


def _odd_marks(order: Order) -> Program:
    return _random(_small(order, 8), ["odd_values"], features=["nesting", "other_keys", "decorator"])


def _hard_numbers(order: Order) -> Program:
    program = _random(_small(order, 4), ["hard_numbers", *order.chance.choice(_PRECISIONS)])
    return on_two_threads(program) if order.number % 2 else program


def _motifs(order: Order) -> Program | Twisting:
    """They come in rounds. The first has each rewrite rule as it is written, so that each is sure to fire."""
    rules = _groups_of_rules() if order.flags.depth == Depth.INDUCTOR else []
    if order.number < len(rules):
        return TextProgram.of(joined([each.source() for each in rules[order.number]]))
    round_, place = divmod(order.number - len(rules), len(_round("", order.flags.entry)))
    chance = order.chance
    group = _round(f"{order.campaign}/{order.flags.depth}/{round_}", order.flags.entry)[place]
    return order.twisting(*([*(motif.source(chance) for _ in range(_FILLINGS)), motif.source()] for motif in group))


@functools.cache
def _groups_of_rules() -> list[list[Motif]]:
    return in_groups([each for each in MOTIFS if each.fires], PIECES)


@functools.lru_cache(4)
def _round(seed: str, entry: str | None) -> list[list[Motif]]:
    motifs = [each for each in MOTIFS if not each.settings or suits(each.source(), entry)]
    return in_groups([each for each in motifs for _ in range(each.weight)], PIECES, random.Random(seed))


def _catalog(order: Order) -> Twisting:
    chance, pieces = order.chance, []
    for sample in chance.sample(catalog.for_twisting(), PIECES):
        pieces.append((sample.as_case(chance.choice(sample.dtypes), grad=chance.random() < 0.3),))
    return order.twisting(*pieces)


def _twisted_random(order: Order) -> Twisting:
    return order.twisting([_random(_small(order, 6)).source])


def _corpus(order: Order) -> Twisting:
    return order.twisting([order.chance.choice(order.corpus)])


def _feedback(order: Order) -> Program | Twisting:
    """Of two that were kept it takes the later, for what was reached late is rare."""
    if not order.kept:
        return _catalog(order)
    chance = order.chance
    return order.twisting([order.kept[max(chance.choices(range(len(order.kept)), k=2))]])


SOURCES = {
    "random": Source(_random, 62, 10),
    "odd_marks": Source(_odd_marks, 6, 0),
    "dynamic_sizes": Source(_dynamic_sizes, 8, 3),
    "checkpoints": Source(_checkpoints, 5, 2),
    "subgraphs": Source(_subgraphs, 4, 1),
    "data_dependent": Source(lambda order: _random(_small(order, 12), ["data_dependent"]), 0, 2),
    "hard_numbers": Source(_hard_numbers, 0, 3),
    "twisted_random": Source(_twisted_random, 2, 2),
    "motifs": Source(_motifs, 9, 52, is_text=True),
    "catalog": Source(_catalog, 0, 14, is_text=True),
    "corpus": Source(_corpus, 4, 3, is_text=True),
    "feedback": Source(_feedback, 0, 8, is_text=True),
}
