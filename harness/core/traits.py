"""The facts that a known finding can match on. Each is declared here, once."""

from collections.abc import Iterable, Mapping

from harness.core.names import Word


class Trait(Word):
    """A trait with `{}` in it is a family, and `of` names one of its members."""

    # How the case is run.
    ENTRY = "entry {}"
    MARKING = "marking {}"
    PARTITIONER = "partitioner {}"
    CONFIG = "config {}"
    DYNAMIC = "dynamic"
    CALLED = "called {}"
    LONGER_SIZE = "called with a longer size"

    # What it does in eager.
    USES = "uses {}"
    TRAINING = "training"
    OPERAND_NEEDS_A_GRADIENT = "an operand needs a gradient"
    HAS_STATE = "has state"
    HAS_TWINS = "has twins"
    TENSOR_CONSTANT = "tensor constant"
    WRITES_TO_AN_INPUT = "writes to an input"
    READS_A_NUMBER = "reads a number from a tensor"
    INPUT_NOT_FINITE = "an input is not finite"
    MARKED_NO_OP = "marked op that changes nothing"
    REPEATS_SEVERAL_RESULTS = "repeats an op with several results"
    UNREAD_DRAW = "a draw that nothing reads"
    UNREAD_BERNOULLI = "marked bernoulli_ that nothing reads"

    # What tracing made of it.
    NO_GRAPH = "no graph was traced"
    GRAPH_BREAK = "graph break"
    GRAPH_BREAK_IN_A_MARK = "graph break in a mark"
    REFUSED_AN_RNN = "refused an RNN"
    DATA_DEPENDENT_NUMBER = "gave up on a data-dependent number"
    DATA_DEPENDENT_SHAPE = "gave up on a data-dependent shape"
    WRONG_TRACED_STRIDES = "traced strides are wrong"
    WRONG_TRACED_STRIDES_OF = "traced strides of {} are wrong"
    REBUILT_EXPANDED_VIEW = "returns a view of an input whose elements overlap"
    DRAW_IN_THE_BACKWARD = "draw in the backward"
    STRIDED_MASKED_FILL = "masked_fill of a strided tensor"
    UNMARKED_SIZE_TENSOR = "unmarked tensor made of a size"
    REPEATED_SUBGRAPH_OPERAND = "subgraph gets one value twice"
    REPEATED_LOOP_OPERAND = "loop gets one value twice"
    REUSED_SUBGRAPH = "calls one subgraph several times"
    REPLAYABLE_DRAW = "marked result of an unmarked replayable draw"

    # Its marks and regions.
    MARKED = "marked {}"
    MARKED_DRAW = "marked {} of {}"
    MARKED_ON_STRIDED = "marked {} on a strided tensor"
    MARKED_ON_DERIVED_SIZE = "marked op on a derived size"
    MARKED_RETURNS_INPUT = "marked {} returns an input"
    MARK_IN_BODY = "mark in a body of {}"
    MIXED_CALLERS = "body with marked and unmarked callers"
    SEVERAL_IDS = "several ids"
    REORDERED = "{} reordered"
    WRITES_ALIASED_INPUTS = "region writes to inputs that share memory"

    # About one finding.
    INSIDE = "in {}"
    BACKWARD = "backward"
    VIEW = "view"
    OF_WRITTEN_MEMORY = "view of written memory"
    CHECKPOINTED = "checkpointed"
    RECOMPUTED = "recomputed"
    UNMARKED = "unmarked"
    MARKS_MISSING = "marks missing"
    NO_SEQ_NR = "no seq_nr"
    SUM_OF_GRADIENTS = "sum of gradients"
    LINE_UNDER_SEVERAL_MARKS = "line runs under several marks"
    OF_ANOTHER_THREAD = "mark of another thread"
    BUDGET_LOST = "memory budget missing"
    FIRST_WRONG_ON_ZEROS = "first wrong op has an operand of zeros"
    DROPPED_CAST = "right if a cast is left out"
    ZEROS_FOR_NONE = "zeros for none"
    MIXED_CONFIGS = "mixed configs"
    CONFIGS_OF_AN_INPUT = "configs of an input"

    def of(self, *names: str) -> str:
        return self.value.format(*names)


def those_that_hold(facts: Mapping[Trait, object]) -> list[str]:
    return [trait.value for trait, holds in facts.items() if holds]


def all_hold(conditions: Iterable[str], traits: set[str]) -> bool:
    """In a condition, `a|b` is either, and `!a` is not."""
    return all(traits.isdisjoint(each.lstrip("!").split("|")) == each.startswith("!") for each in conditions)
