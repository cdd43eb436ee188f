"""Torch's ops and modules, as its OpInfo and ModuleInfo databases call them. `tools/catalog.py` writes the file."""

import functools
import itertools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.program.model import Input, Step, Value
from harness.program.text import case_of

DTYPE = "{dtype}"  # stands for the one that is asked for


@dataclass(frozen=True)
class Sample:
    name: str
    call: str
    operands: list[dict[str, Any]]
    results: list[dict[str, Any]]
    dtypes: list[str]  # that it runs in
    fixed: bool  # its results' shapes do not depend on data
    nested: bool  # its results are neither one tensor nor a flat tuple of several
    layer: str = ""  # the source that builds a module

    def as_step(self, dtype: str, names: Any, grad: bool = True) -> tuple[list[Input], Step]:
        """With inputs of its own, which `names` numbers."""

        def value(prefix: str, of: dict[str, Any]) -> Value:
            return Value(f"{prefix}{next(names)}", tuple(of["shape"]), of["dtype"].replace(DTYPE, dtype))

        inputs = []
        for operand in self.operands:
            made = value("x", operand)
            has_grad = grad and operand["grad"] and (made.is_float or "complex" in made.dtype)
            inputs.append(Input(made, has_grad, source=operand["source"].replace(DTYPE, dtype)))
        if self.layer:
            layer = self.layer.replace(DTYPE, dtype) + ("" if grad else ".requires_grad_(False)")
            inputs.append(Input(Value(f"layer{next(names)}", (), "layer"), grad, "layer", layer=layer))
        operands, results = tuple(each.value.name for each in inputs), tuple(value("v", each) for each in self.results)
        call = self.call
        if self.nested:
            call = f"list(filter(torch.is_tensor, tree_leaves({call}))){'[0]' if len(results) == 1 else ''}"
        return inputs, Step(self.name, call, operands, results, frozenset({"catalog"}))

    def as_case(self, dtype: str, grad: bool) -> str:
        inputs, step = self.as_step(dtype, itertools.count(), grad)
        made = {each.value.name: each.source + (".requires_grad_()" if each.grad else "") for each in inputs}
        return case_of(step.template.format(*step.operands), made)


@functools.cache
def entries() -> dict[str, list[Sample] | str]:
    """Each entry's samples, or why it has none."""
    written = json.loads(Path(__file__).with_suffix(".json").read_text(encoding="utf-8"))
    return {
        name: entry if isinstance(entry, str) else [Sample(name, **each) for each in entry]
        for name, entry in written.items()
    }


@functools.cache
def for_programs() -> list[Sample]:
    """Those whose results other ops can go on with."""
    found = []
    for entry in entries().values():
        for sample in () if isinstance(entry, str) else entry:
            plain = all(
                each["dtype"] in (DTYPE, "int64", "bool") and len(each["shape"]) <= 4 for each in sample.results
            )
            if sample.fixed and plain and sample.dtypes[0] == "float32" and not _is_unfit(sample):
                found.append(sample)
    return found


@functools.cache
def for_twisting() -> list[Sample]:
    """Torch's private ops trust their operands, so a twist could give one what it was never meant to get."""
    samples = (each for entry in entries().values() if not isinstance(entry, str) for each in entry)
    return [each for each in samples if each.fixed and not (each.layer or each.name[0] == "_" or _is_unfit(each))]


def _is_unfit(sample: Sample) -> bool:
    # Export refuses by design to resize an input.
    if "empty" in sample.name or sample.name in ("resize_", "resize_as_"):
        return True
    # Without a momentum, batch norm reads its count in Python, which a whole graph cannot.
    return "BatchNorm" in sample.layer and "None)" in sample.layer
