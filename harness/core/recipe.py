"""What a repro file is assembled from. Functions are named as MODULE:NAME, so that reading this needs no torch."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from harness.core.names import Manner


def reference_to(function: Callable[..., Any] | None) -> str:
    return f"{function.__module__}:{function.__name__}" if function else ""


def split_call(reference: str) -> tuple[str, list[Any]]:
    """MODULE:NAME may be followed by literal arguments in brackets."""
    function, _, arguments = reference.partition("(")
    return function, ast.literal_eval(f"[{arguments.removesuffix(')')}]")


@dataclass(frozen=True)
class Probe:
    """A rule's part of a repro: a torch-only function that raises while the bug is there, and its arguments."""

    function: str
    arguments: dict[str, Any] = field(default_factory=dict)  # plain literals
    helpers: dict[str, str] = field(default_factory=dict)  # arguments that are torch-only functions
    backward: bool = True  # whether the finding needs the backward to run
    instead: dict[str, str] = field(default_factory=dict)  # functions to copy in the place of others
    same_inputs: bool = False  # every call gets the very same tensors
    draws_of: str = ""  # a function that gives Inductor, if the baseline must run on the numbers that its code draws

    @staticmethod
    def of(function: Callable[..., None], backward: bool = True, **arguments: Any) -> "Probe":
        helpers = {name: reference_to(value) for name, value in arguments.items() if callable(value)}
        literals = {name: value for name, value in arguments.items() if name not in helpers}
        return Probe(reference_to(function), literals, helpers, backward)


@dataclass(frozen=True)
class Recipe:
    """The rest of a repro: the functions of the entry point and the target, and what the case needs of them."""

    entry: str
    whole_step: bool  # the entry's function runs the backward itself
    around_pass: str
    while_uncompiled: str
    replacing_inductor: str
    training: bool
    single_input: bool  # make_inputs returns one value, and not a sequence
    plain_values: bool  # torch's pytree finds every input and output
    state: str  # none, own (`fn` is a module that holds all of it) or observed
    writes_state: bool
    grown_seed: int | None  # that of the call with a longer leading size
    manners: list[Manner] = field(default_factory=list)  # of each call
    threads: int | None = None
    own_backward: bool = False
    has_optimizer: bool = False
    has_wrappers: bool = False  # such as DTensors
    annotates_a_graph: bool = False  # `fn` is a marked graph, which the entry point traces again
    contexts: list[str] = field(default_factory=list)  # functions that give what the case needs round every run
    shortened: tuple[int, int] | None = None  # a size of the inputs, and what it is cut to
    writes_a_computed_input: bool = False  # one that needs a gradient, and is no leaf
    usual_threads: int | None = None  # torch's own count, which holds where `threads` is not given
