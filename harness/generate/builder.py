"""Adding ops to a program so that it stays valid: shapes, dtypes, ranges and writes are all tracked."""

import string
from collections.abc import Sequence
from typing import Any

from harness.generate import shapes
from harness.generate.choices import Choices
from harness.generate.ops import BY_NAME, INTO_RANGE, Op
from harness.generate.scope import Inputs, Known, Memory, Place
from harness.generate.swarm import Swarm
from harness.program.model import Function, Shape, Step, Value

# The largest magnitude of each kind of operand. Under these no float16 result overflows by much.
_LIMITS = {"f": 40, "s": 5, "p": 40, "u": 0.9, "i": 40}
# Autocast changes result dtypes op by op. For these the change is known.
_UNDER_AUTOCAST = {"sin": False, "tanh": False, "add": False, "mul": False, "matmul": True, "linear": True}
_EFFECTFUL = (
    *("inplace", "effects", "assertions", "graph_break", "data_dependent", "hooks", "subgraph_state"),
    *("subgraph_residual", "subgraph_writes", "reentrant", "collectives"),
)
# Views of these kinds cannot be written through, or may be copies.
_WRITABLE_VIEWS = ("transpose", "permute", "unsqueeze", "select", "slice", "slice_step", "diagonal")


class Builder:
    def __init__(self, draw: Choices, swarm: Swarm, ops: Sequence[Op], budget: int) -> None:
        self.draw, self.swarm, self.budget = draw, swarm, budget
        self.inputs = Inputs(draw, swarm)
        self.ops: dict[str, list[Op]] = {}
        for op in ops:
            self.ops.setdefault(op.feature, []).append(op)
        self.functions: list[Function] = []
        self.definitions: dict[str, str] = {}
        self.history: list[tuple[Op, list[Known], shapes.Plan, dict[str, Any]]] = []
        self.sinks: dict[str, Known] = {}  # values that nothing has read yet

    def allowed(self, op: Op, place: Place) -> bool:
        if "autocast" in place.inside:
            return op.name in _UNDER_AUTOCAST
        if "function" in place.inside:
            simple = op.shape.keeps_shape and set(op.operands) <= set("fspu") and not op.dtypes
            return simple and not op.view and op.feature not in (*_EFFECTFUL, "random", "autograd_function")
        if "checkpoint" in place.inside:
            return op.feature not in _EFFECTFUL and op.dtypes != ("size",) and op.name != "size_plus"
        return not ("no_grad" in place.inside and (op.view or "w" in op.operands))

    def add_op(self, place: Place, feature: str) -> None:
        usable = [op for op in self.ops.get(feature, ()) if self.allowed(op, place)]
        self.apply(place, self.draw.pick(usable) if usable else BY_NAME["sin"])

    def apply(self, place: Place, op: Op, first: Known | None = None) -> list[Known]:
        if not op.operands:
            return self.emit(place, op, [], shapes.Plan([]))
        first = first or self.first_operand(place, op)
        if first is None:
            return self.apply(place, BY_NAME["sin"])
        first = self.in_range(place, first, op.operands[0])
        plan = op.shape.plan(self.draw, first.value.shape)
        operands = [first]
        for at, letter in enumerate(op.operands[1:]):
            shape = plan.others[at] if at < len(plan.others) else first.value.shape
            other = self.other_operand(place, letter, shape, first, apart="w" in op.operands)
            operands.append(self.in_range(place, other, letter))
        if op.operands[0] == "w" and first.memory.saved:  # by a step that made another operand
            operands[0] = self.emit(place, BY_NAME["clone"], [first])[0]
        return self.emit(place, op, operands, plan)

    def first_operand(self, place: Place, op: Op) -> Known | None:
        letter = op.operands[0]
        fitting = [k for k in place.values if _is(k.value, letter) and op.shape.fits(k.value.shape)]
        if letter == "w":
            return self._target(place, op, [k for k in fitting if not k.value.is_data_dependent])
        if "function" in place.inside:
            return self.draw.recent(fitting) if fitting else None
        if fitting and not self.draw.chance(0.08):
            return self.draw.recent(fitting)
        if letter == "n":
            return self.apply(place, BY_NAME["size"])[0] if "checkpoint" not in place.inside else None
        dtype = {"i": "int64", "b": "bool"}.get(letter, self.inputs.dtype)
        return self.inputs.new(place, self.inputs.shape(op.shape), dtype)

    def _target(self, place: Place, op: Op, fitting: list[Known]) -> Known:
        # The writing custom op is hidden from autograd, so it must not touch what has a gradient.
        hidden = op.feature == "effects"
        free = [k for k in fitting if k.writable and not k.memory.saved and not (hidden and k.memory.grad)]
        if free and not self.draw.chance(0.2):
            return self.draw.pick(free)
        if hidden or not fitting or ("input_writes" in self.swarm and self.draw.chance(0.6)):
            shape = fitting[-1].value.shape if fitting else self.inputs.shape(op.shape)
            return self.inputs.new(place, shape, self.inputs.dtype, to_write=True)
        return self.emit(place, BY_NAME["clone"], [self.draw.recent(fitting)])[0]

    def other_operand(self, place: Place, letter: str, shape: Shape, first: Known, apart: bool) -> Known:
        if letter == "n":
            sizes = [k for k in place.values if k.value.dtype == "size"]
            return self.draw.recent(sizes) if sizes else self.apply(place, BY_NAME["size"])[0]
        same_kind = _is(first.value, letter)
        dtype = first.value.dtype if same_kind else {"i": "int64", "b": "bool"}[letter]
        fitting = [
            k
            for k in place.values
            if (k.value.shape, k.value.dtype) == (shape, dtype)
            and not (apart and (k.memory is first.memory or (first.memory.external and k.memory.grad)))
        ]
        others = fitting
        if self.draw.chance(0.85):
            others = [k for k in fitting if k is not first]
        closed = "function" in place.inside or first.value.is_data_dependent
        if others and (closed or not self.draw.chance(0.15)):
            return self.draw.recent(others)
        if closed and same_kind:
            return first
        if closed:
            return self.emit(place, BY_NAME["le_scalar" if letter == "b" else "to_int"], [first])[0]
        return self.inputs.new(place, shape, dtype, to_write=apart and first.memory.external)

    def in_range(self, place: Place, known: Known, letter: str) -> Known:
        if known.memory.bound <= _LIMITS.get(letter, float("inf")) and (letter != "p" or known.memory.positive):
            return known
        return self.emit(place, INTO_RANGE[letter], [known])[0]

    def duplicate(self, place: Place) -> None:
        """An earlier op again on the same operands: exactly, or with another scalar or keyword."""
        visible = {id(known) for known in place.values}
        earlier = []
        for op, operands, plan, chosen in self.history:
            if plan.results and self.allowed(op, place) and visible.issuperset(map(id, operands)):
                earlier.append((op, operands, plan, chosen))
        if not earlier:
            return self.add_op(place, self.draw.pick(["pointwise", "keywords"]))
        op, operands, plan, chosen = self.draw.recent(earlier)
        near = bool(op.choices) and self.draw.chance(0.6)
        self.emit(place, op, operands, plan, None if near else chosen, "near_duplicates" if near else "duplicates")

    def emit(
        self,
        place: Place,
        op: Op,
        operands: list[Known],
        plan: shapes.Plan | None = None,
        chosen: dict[str, Any] | None = None,
        feature: str | None = None,
        uses: tuple[str, ...] = (),
    ) -> list[Known]:
        plan = plan or shapes.Plan([operands[0].value.shape])
        chosen = chosen or {name: self.draw.pick(options) for name, options in op.choices.items()}
        self.history.append((op, operands, plan, chosen) if not uses else (op, operands, shapes.Plan([]), chosen))
        largest = max((k.memory.bound for k in operands), default=0)
        bound = (op.bound(largest) if callable(op.bound) else op.bound) * (max(plan.terms, 1) if op.sums else 1)
        grad = "no_grad" not in place.inside and any(k.memory.grad for k in operands)
        saves = grad and (op.saves or "checkpoint" in place.inside)
        features = {op.feature, feature or op.feature} - {"pointwise"}
        for known in operands:
            known.memory.saved |= saves or "checkpoint" in place.inside
            self.sinks.pop(known.value.name, None)
        if "w" in op.operands:
            target = operands[0].memory
            target.bound, target.positive, target.grad = max(bound, target.bound), False, target.grad or grad
            self.sinks[operands[0].value.name] = operands[0]
            if target.external:
                features.add("input_writes")
        results = []
        for at, shape in enumerate(plan.results):
            name = f"v{next(self.inputs.numbers)}"
            dtype = (op.dtypes[at] if op.dtypes else None) or operands[0].value.dtype
            if "autocast" in place.inside and _UNDER_AUTOCAST.get(op.name) and dtype != "float64":
                dtype = "bfloat16"
            value = Value(name, tuple(f"u{name[1:]}" if size == "u?" else size for size in shape), dtype)
            memory = operands[0].memory if op.view else Memory(bound, op.positive, grad and value.is_float, saves)
            writable = operands[0].writable and op.name in _WRITABLE_VIEWS if op.view else not op.saves or not grad
            results.append(Known(value, memory, writable and not place.inside & {"checkpoint", "function"}))
            self.sinks[name] = results[-1]
        if op.definition:
            uses += (self.definitions.setdefault(op.definition, op.name),)
        template = _filled(op.template, {**plan.parameters, **chosen})
        names, values = tuple(k.value.name for k in operands), tuple(k.value for k in results)
        place.body.append(Step(op.name, template, names, values, frozenset(features), uses))
        place.values += results
        self.budget -= 1
        return results


def _is(value: Value, letter: str) -> bool:
    if letter in "ibn":
        return value.dtype.startswith({"i": "int", "b": "bool", "n": "size"}[letter])
    return value.is_float


def _filled(template: str, parameters: dict[str, Any]) -> str:
    """Put in the parameters, and leave the operands' places open."""
    parts = []
    for text, name, _, _ in string.Formatter().parse(template):
        parts.append(text.replace("{", "{{").replace("}", "}}"))
        if name is not None:
            parts.append(f"{{{name}}}" if name.isdigit() else str(parameters[name]))
    return "".join(parts)
