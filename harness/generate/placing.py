"""One sample of the catalog as a program that has it inside a mark, and also between two."""

import itertools
from dataclasses import replace

from harness.generate.catalog import Sample
from harness.program.model import Block, Program, Statement, Step, Value


def placed_round_marks(sample: Sample, dtype: str) -> Program:
    """Each call has inputs of its own, or tracing would merge the two."""
    numbers = itertools.count()
    first_inputs, inside = sample.as_step(dtype, numbers)
    second_inputs, between = sample.as_step(dtype, numbers)

    def copies(values: list[Value]) -> list[Step]:
        tensors = [each for each in values if each.dtype != "layer"]
        return [Step("copy", _copy(each), (each.name,), (replace(each, name=f"v{next(numbers)}"),)) for each in tensors]

    before = copies([each.value for each in second_inputs])
    copied = {step.operands[0]: step.results[0].name for step in before}
    between = replace(between, operands=tuple(copied.get(name, name) for name in between.operands))
    after = copies(list(between.results))
    body = (_marked([inside, *before]), between, _marked(after))
    outputs = tuple(each.name for step in (inside, *after) for each in step.results)
    # So that draws can be compared, and that a shape which depends on data breaks no graph.
    config = {"torch._inductor.config.fallback_random": True}
    if not sample.fixed:
        config["torch._dynamo.config.capture_dynamic_output_shape_ops"] = True
        config["torch._dynamo.config.capture_scalar_outputs"] = True
    return Program((*first_inputs, *second_inputs), body, outputs, settings=(("config", config),))


def _copy(value: Value) -> str:
    """It changes no value, and is an op that a region must compute."""
    return "~~{0}" if value.dtype == "bool" else "torch.neg(-{0})"


def _marked(steps: list[Step]) -> Statement:
    return Block("mark", "annotate(MARK)", tuple(steps), frozenset({"mark"}))
