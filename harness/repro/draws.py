"""Inductor draws other random numbers than eager. A region hands them out, so that its graph can run on the same."""

import copy
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor.standalone_compile import AOTCompiledArtifact

from harness.repro.regions import calls_in
from harness.repro.running import Run

# Their result is the draw, and no function of an operand with a draw mixed in.
SAMPLERS = (
    *("rand", "bernoulli", "normal", "log_normal", "uniform", "multinomial"),
    *("exponential", "poisson", "cauchy", "geometric"),
)


def name_in(node: torch.fx.Node) -> str:
    return getattr(node.target, "__name__", "").partition(".")[0]


def is_a_draw(node: torch.fx.Node) -> bool:
    if name_in(node) == "native_dropout":
        return node.args[1] not in (0, 1) and node.args[2] is not False
    if "attention" in name_in(node):
        return any(isinstance(each, float) and each > 0 for each in node.args)
    seeded = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
    return seeded or name_in(node) == "run_and_save_rng_state"


def can_show_its_draws(gm: torch.fx.GraphModule) -> bool:
    names = (*SAMPLERS, "native_dropout", "run_and_save_rng_state")
    return all(node.graph is gm.graph and name_in(node).startswith(names) for node in filter(is_a_draw, calls_in(gm)))


class Draws:
    """`showing` is the region with each draw among its results. A dropout's mask often is already."""

    def __init__(self, gm: torch.fx.GraphModule) -> None:
        self.plain = torch.fx.GraphModule(gm, copy.deepcopy(gm.graph))
        graph = copy.deepcopy(gm.graph)
        returned = graph.output_node().args[0]
        self.is_single = isinstance(returned, torch.fx.Node)
        results = [returned] if self.is_single else list(returned)  # type: ignore[arg-type]
        self.count = len(results)
        self.places = {}
        for ours, node in zip(self.plain.graph.nodes, list(graph.nodes)):
            if is_a_draw(node) and (node.users or name_in(node).endswith("_")):
                drawn = self.drawn_by(node)
                results += [] if drawn in results else [drawn]
                self.places[ours] = results.index(drawn)
        self.showing = gm
        if len(results) > self.count:
            graph.output_node().args = (tuple(results),)
            self.showing = torch.fx.GraphModule(gm, graph)
            self.showing.meta = gm.meta

    def drawn_by(self, node: Any) -> torch.fx.Node:
        """A dropout's mask, the state that a checkpoint saves, or a sampler's result."""
        item = {"native_dropout": 1, "run_and_save_rng_state": 0}.get(name_in(node))
        for user in node.users:
            if user.target is operator.getitem and user.args[1] == item:
                return user
        with node.graph.inserting_after(node):
            if item is not None:
                return node.graph.call_function(operator.getitem, (node, item))
            if name_in(node).endswith("_"):  # later writes must not reach it
                return node.graph.call_function(torch.ops.aten.clone.default, (node,))
        return node

    def split(self, results: Any) -> tuple[Any, list[torch.Tensor]]:
        """What `showing` has returned, as the region's own results and its draws."""
        listed = results if isinstance(results, list | tuple) else [results]
        draws = [listed[place].clone() for place in self.places.values()]
        if len(listed) > self.count:
            results = listed[0] if self.is_single else listed[: self.count]
        return results, draws

    def replay(self, draws: list[torch.Tensor], args: Any) -> Any:
        interpreter: Any = torch.fx.Interpreter(self.plain)
        run_node, drawn = interpreter.run_node, dict(zip(self.places, draws))

        def run_on_the_draw(node: torch.fx.Node) -> Any:
            if node not in drawn:
                return run_node(node)
            operands, keywords = interpreter.fetch_args_kwargs_from_env(node)
            if name_in(node) == "run_and_save_rng_state":
                return drawn[node], torch.ops.higher_order.run_with_rng_state(drawn[node], *operands, **keywords)
            if name_in(node) != "native_dropout":
                result = run_node(node).copy_(drawn[node])
                # The kernel may have gone on with the draw before it was rounded. Dividing says so to the bound.
                is_rounded = result.dtype in (torch.float16, torch.bfloat16) and "bernoulli" not in name_in(node)
                return result.div_(1) if is_rounded else result
            result, mask = run_node(node)
            return result.copy_(operands[0] * drawn[node] / (1 - operands[1])), mask.copy_(drawn[node])

        interpreter.run_node = run_on_the_draw
        return interpreter.run(*args)


class DrawingRegion(AOTCompiledArtifact):
    """Runs Inductor's code and notes its draws. While `replaying`, it runs its graph on those."""

    noted: Any = []  # noqa: RUF012
    replaying = False

    def __init__(self, inductor: Callable[..., Any], gm: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> None:
        self.draws = Draws(gm)
        self.compiled = inductor(self.draws.showing, *args, **kwargs)

    def __call__(self, *args: Any) -> Any:
        generators = torch.cuda if torch.get_default_device().type == "cuda" else torch
        if self.replaying:
            draws, state = self.noted.pop(0)
            results = self.draws.replay(draws, args)
            generators.set_rng_state(state)
        else:
            results, draws = self.draws.split(self.compiled(*args))
            self.noted.append((draws, generators.get_rng_state()))
        return results


def uncompiled_on_the_same_draws(compiled: Run) -> Run:
    def run(seed: int) -> dict[str, Any]:
        DrawingRegion.noted.clear()
        compiled(seed)
        DrawingRegion.replaying = True
        results = compiled(seed)
        DrawingRegion.replaying = False
        return results

    return run
