"""A program's structure: marks, blocks, control flow and unusual region shapes."""

from collections.abc import Callable, Sequence

from harness.generate import definitions, shapes
from harness.generate.builder import Builder
from harness.generate.choices import Choices
from harness.generate.marks import MarkMaker
from harness.generate.ops import BY_NAME, Op
from harness.generate.scope import Known, Memory, Place
from harness.generate.swarm import Swarm
from harness.program.model import Block, Function, Input, Program, Value
from harness.program.render import literal

MAX_NESTING = 4
_SAVED_OPS = ("mm.default", "sin.default", "mul.Tensor", "tanh.default", "add.Tensor", "sigmoid.default", "bmm.default")
_CALLS = {
    "cond": "torch.cond({{0}}.sum() > 0, {0}, {1}, ({{0}}, {{1}}))",
    "while_loop": "torch.while_loop(lambda i, t: i < 2, lambda i, t: (i + 1, {0}(t, {{1}})), "
    "(torch.zeros((), dtype=torch.int64), {{0}}))[1]",
    "scan": "scan(lambda t, u: ({0}(t, u), t + u), {{0}}, torch.stack([{{1}}, {{0}}]))[0]",
    "map": "map_rows(lambda t, u: {0}(t, u), torch.stack([{{0}}, {{0}} * 0.5]), {{1}})[1]",
    "subgraph": "{0}({{0}}, {{1}})",
    "helper": "{0}({{0}}, {{1}})",
}
_LAYERS = {"linear_layer": "Linear({0}, {0}", "norm_layer": "LayerNorm({0}", "batch_norm_layer": "BatchNorm1d({0}"}
_CHAIN = ("sin", "add", "cos", "mul", "tanh", "sub", "add_scalar")
_CALLABLE = shapes.Rule(shapes.same.plan, least=1)


class Structure(Builder):
    def __init__(self, draw: Choices, swarm: Swarm, ops: Sequence[Op], budget: int) -> None:
        super().__init__(draw, swarm, ops, budget)
        self.marks = MarkMaker(draw, swarm)
        self.reusable: list[tuple[str, Function]] = []
        self.compiled_marks = 0
        self.outputs: list[str] = []  # that are returned whether or not an op reads them
        self.moves: dict[str, Callable[[Place], object]] = {
            "duplicates": self.duplicate,
            "checkpoint": lambda place: self.checkpoint(place, selective=False),
            "selective": lambda place: self.checkpoint(place, selective=True),
            "decorator": lambda place: self.mark(place, "decorator"),
            "no_grad": lambda place: self.block(place, "no_grad", "torch.no_grad()"),
            "autocast": lambda place: self.block(
                place, "autocast", f"torch.autocast({literal(swarm.device)}, torch.bfloat16)"
            ),
            "input_writes": lambda place: self.add_op(place, "inplace"),
            "module": self.layer,
            "flex": self.flex,
            **{kind: lambda place, kind=kind: self.call(place, kind) for kind in _CALLS},  # type: ignore[misc]
        }
        self.enabled = sorted(name for name in swarm.features if name in self.moves or name in self.ops)

    def openings(self) -> dict[str, Callable[[Place], object]]:
        """Features that build a whole stretch, at the program's start."""
        return {"long": self.long, "wide": self.wide, "many_regions": self.many_regions, "stacked": self.stacked}

    def stacked(self, place: Place) -> None:
        """Nested compile regions one after the other, as layers are. Torch inlines one that is called only once."""
        for _ in range(3):
            self.call(place, "subgraph")

    def program(self) -> Program:
        place = Place()
        self.inputs.new(place, self.inputs.shape(), self.inputs.dtype)
        for feature, build in self.openings().items():
            if feature in self.swarm:
                budget = self.budget
                build(place)
                self.budget = budget // 2
        self.fill(place, more=0.84)
        if not self.compiled_marks:
            self.mark(place, must_compile=True)
        outputs = self._outputs(place)
        program = Program(tuple(self.inputs.made), tuple(place.body), outputs, tuple(self.functions))
        used = {feature for step in program.steps() for feature in step.features}
        shared = tuple((name, source) for source, name in self.definitions.items())
        return Program(program.inputs, program.body, outputs, program.functions, self.swarm.settings(used), shared)

    def _outputs(self, place: Place) -> tuple[str, ...]:
        for known in list(self.sinks.values()):
            if known in place.values and known.value.dtype == "size":
                self.emit(place, BY_NAME["arange_of_size"], [known])
        for known in list(self.sinks.values()):
            if known in place.values and known.value.is_data_dependent:
                self.emit(place, BY_NAME["sum_all"], [known], shapes.Plan([()]))
        tensors = [k for k in place.values if k.value.dtype not in ("size", "layer") and not k.value.is_data_dependent]
        names = [k.value.name for k in tensors if k.value.name in self.sinks] or [tensors[-1].value.name]
        if "dead_code" in self.swarm:
            names = [name for name in names[:-1] if self.draw.chance(0.5)] + names[-1:]
        # Any value may come back as well: an input, a view, or one that is returned already.
        extra = [
            k for k in tensors if "aliased_outputs" in self.swarm or not (k.memory.external or k.value.name in names)
        ]
        while extra and len(names) < 40 and self.draw.chance(0.5 if "aliased_outputs" in self.swarm else 0.15):
            names.append(self.draw.pick(extra).value.name)
        return (*names, *(name for name in self.outputs if name not in names))

    def fill(self, place: Place, more: float) -> None:
        """Drawing "one more?" in place of a length lets Hypothesis delete statements."""

        def one() -> bool:
            self.statement(place)
            return self.budget > 0 and self.draw.chance(more)

        while self.draw.together(one):
            pass

    def statement(self, place: Place) -> None:
        deepest = MAX_NESTING if "nesting" in self.swarm else 1
        if place.marks < deepest and self.budget > 0 and self.draw.chance(0.3 if place.marks else 0.42):
            self.mark(place)
        elif not self.enabled or not self.draw.chance(0.6):
            self.add_op(place, "pointwise")
        elif (feature := self.draw.pick(self.enabled)) in self.ops:
            self.add_op(place, feature)
        elif self.budget > 0 and self._may(feature, place):
            self.moves[feature](place)
        else:
            self.add_op(place, "pointwise")

    def _may(self, feature: str, place: Place) -> bool:
        if feature in ("duplicates", "input_writes"):
            return True
        if "function" in place.inside:
            return feature in ("cond", "subgraph", "helper") and "inner function" not in place.inside
        if feature in ("checkpoint", "selective") and "inner checkpoint" in place.inside:
            return False  # Dynamo's time doubles with each level
        # Eager refuses these too. A function's body may hold a `cond`.
        if feature in ("scan", "map") and "checkpoint" in place.inside:
            return False
        if feature in _CALLS and "selective" in place.inside:
            return feature in ("helper", "subgraph") and "cond" not in self.swarm
        if feature == "decorator":
            return place.marks < MAX_NESTING
        if feature == "no_grad" or feature == "autocast":
            return feature not in place.inside and "checkpoint" not in place.inside
        return "autocast" not in place.inside and not (feature in ("module", "flex") and "checkpoint" in place.inside)

    def mark(
        self,
        place: Place,
        kind: str = "mark",
        must_compile: bool = False,
        fill: Callable[[Place], object] | None = None,
    ) -> None:
        if (
            self.swarm.marking == "subgraph"
            and not fill
            and not place.inside
            and (must_compile or self.draw.chance(0.7))
        ):
            self.compiled_marks += 1
            return self.call(place, "subgraph")
        source, features = self.marks.mark(must_compile)
        self.compiled_marks += "mark" in features
        features |= {"nesting"} if place.marks else set()
        inner = place.within(kind, marks=1)
        fill(inner) if fill else self.fill(inner, more=0.62)
        header = f"annotate_fn({source})" if kind == "decorator" else f"annotate({source})"
        place.body.append(Block(kind, header, tuple(inner.body), features | {kind} - {"mark"}))

    def block(self, place: Place, kind: str, header: str, feature: str = "") -> None:
        inner = place.within(f"inner {kind}" if kind in place.inside else kind)
        if feature:
            inner.inside |= {feature}
        if kind == "autocast":
            self.add_op(inner, "matmul")
        self.fill(inner, more=0.65)
        place.body.append(Block(kind, header, tuple(inner.body), frozenset({kind, feature or kind})))

    def checkpoint(self, place: Place, selective: bool) -> None:
        saved = ", ".join(f"torch.ops.aten.{name}" for name in _SAVED_OPS if selective and self.draw.chance(0.3))
        policy = f"[{saved}]" if selective else ""
        if selective and self.draw.chance(0.3):  # a list stands for the other two policies
            policy = f"lambda _, op, *args, **kwargs: Policy.PREFER_SAVE if op in {policy} else Policy.MUST_RECOMPUTE"
        self.block(place, "checkpoint", policy, "selective" if selective else "")

    def call(self, place: Place, kind: str) -> None:
        """Control flow, a nested compile region or a shared helper, on two tensors of one type."""
        pair = Op(kind, "", "ss", _CALLABLE, bound=1, feature=kind)
        first = self.first_operand(place, pair)
        if first is None:
            return self.add_op(place, "pointwise")
        first = self.in_range(place, first, "s")
        second = self.in_range(place, self.other_operand(place, "s", first.value.shape, first, False), "s")
        if kind != "helper":
            # Higher-order ops refuse operands that share memory, and branches whose strides differ.
            fresh = Op("clone", "{0}.clone(memory_format=torch.contiguous_format)", saves=False)
            plain = {"strided", "views", "several", "movement", "matmul", "size_math"}.isdisjoint(self.swarm.features)
            if not plain:
                first = self.emit(place, fresh, [first])[0]
            if not plain or second.memory is first.memory:
                second = self.emit(place, fresh, [second])[0]
        functions = [self._function(place, kind, first.value) for _ in range(2 if kind == "cond" else 1)]
        names = tuple(function.name for function in functions)
        op = Op(kind, _CALLS[kind].format(*names), bound=1, feature=kind)
        self.emit(place, op, [first, second], uses=names)[0].writable = False

    def _function(self, place: Place, kind: str, like: Value) -> Function:
        alike = [f for k, f in self.reusable if k == kind and _type(f.parameters[0]) == _type(like)]
        if alike and self.draw.chance(0.75):
            return self.draw.pick(alike)
        parameters = [Value(f"t{next(self.inputs.numbers)}", like.shape, like.dtype) for _ in range(2)]
        inside = {"function", "inner function"} if "function" in place.inside else {"function"}
        inner = Place([], [Known(each, Memory(5)) for each in reversed(parameters)], frozenset(inside))
        if "marks_in_bodies" not in self.swarm and (kind not in ("helper", "subgraph") or "sealed" in place.inside):
            inner.marks, inner.inside = MAX_NESTING, inner.inside | {"sealed"}
        self.fill(inner, more=0.5)
        last = self.emit(inner, Op("sin_of_sum", "torch.sin({0} + {1})", bound=1), [inner.values[-1], inner.values[0]])
        decorator = "torch.compiler.nested_compile_region" if kind == "subgraph" else ""
        if decorator and self.swarm.marking == "subgraph":
            options = "" if "default_options" in self.swarm else "decompositions=select_decomp_table()"
            decorator += f"(options=get_invoke_subgraph_compile_options({options}))"
        name = f"{kind}{next(self.inputs.numbers)}"
        self.functions.append(Function(name, tuple(parameters), tuple(inner.body), last[0].value.name, decorator))
        if kind in ("helper", "subgraph"):
            self.reusable.append((kind, self.functions[-1]))
        return self.functions[-1]

    def layer(self, place: Place) -> None:
        name = self.draw.pick(list(_LAYERS))
        op = Op(name, "{1}({0})", "s", shapes.Rule(shapes.same.plan, (2, 2), 3, static=True), 40, "module")
        first = self.first_operand(place, op)
        assert first is not None
        layer = Value(f"layer{next(self.inputs.numbers)}", (), "layer")
        source = f"torch.nn.{_LAYERS[name].format(first.value.shape[1])}, dtype=torch.{first.value.dtype})"
        grad = "inference" not in self.swarm
        if not grad:
            source += ".requires_grad_(False)"
        self.inputs.made.append(Input(layer, grad, "layer", layer=source))
        operands = [self.in_range(place, first, "s"), Known(layer, Memory(1, grad=grad))]
        self.emit(place, op, operands)[0].writable = False

    def flex(self, place: Place) -> None:
        """Without gradients, because a CPU has no backward for it."""
        heads = [self.inputs.new(place, (1, 2, 16, 16), "float32", to_write=True) for _ in range(2)]
        template = "flex_attention({0}, {1}, {1} * 2, score_mod=causal)"
        op = Op("flex", template, bound=10, feature="flex", definition=definitions.FLEX_MODS)
        self.emit(place, op, heads)[0].writable = False

    def long(self, place: Place) -> None:
        def chain(inner: Place) -> None:
            for _ in range(self.draw.integer(16, 70)):
                self.apply(inner, BY_NAME[self.draw.pick(_CHAIN)], inner.values[-1])

        self.mark(place, must_compile=True, fill=chain)

    def wide(self, place: Place) -> None:
        like = next(k.value for k in place.values if k.value.is_float)
        sources = [self.inputs.new(place, like.shape, like.dtype) for _ in range(self.draw.integer(8, 20))]

        def fan(inner: Place) -> None:
            for source in sources:
                self.apply(inner, BY_NAME[self.draw.pick(_CHAIN)], source)

        self.mark(place, must_compile=True, fill=fan)

    def many_regions(self, place: Place) -> None:
        def link(inner: Place) -> None:
            self.apply(inner, BY_NAME[self.draw.pick(_CHAIN)], last[-1])
            last.append(inner.values[-1])

        last = [next(k for k in reversed(place.values) if k.value.is_float)]
        for _ in range(self.draw.integer(3, 13)):
            self.mark(place, must_compile=True, fill=link)
            link(place)


def _type(value: Value) -> tuple[object, ...]:
    return value.shape, value.dtype
