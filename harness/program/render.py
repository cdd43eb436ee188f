"""A program as the case file that a person would write."""

import re
from collections import Counter

from harness.program.parts import Block, Input, Parts, Shape, Statement, Step, steps_in

_IMPORTS = {
    r"\bF\.": "import torch.nn.functional as F",
    r"\bscan\(": "from torch._higher_order_ops.scan import scan",
    r"\bmap_rows\(": "from torch._higher_order_ops import map as map_rows",
    r"\bget_invoke_": "from torch._higher_order_ops.invoke_subgraph import get_invoke_subgraph_compile_options",
    r"\bselect_decomp": "from torch._inductor.decomposition import select_decomp_table",
    r"\bannotate\(": "from torch.fx.traceback import annotate",
    r"\bannotate_fn\(": "from torch.fx.traceback import annotate_fn",
    r"\bflex_attention\(": "from torch.nn.attention.flex_attention import flex_attention",
    r"\bPolicy\.": "from torch.utils.checkpoint import CheckpointPolicy as Policy",
    r"\bcheckpoint\(": "from torch.utils.checkpoint import checkpoint",
    r"\btree_leaves\(": "from torch.utils._pytree import tree_leaves",
    r"\bfuncol\.": "from torch.distributed import _functional_collectives as funcol",
    r"\bDTensor\.": "from torch.distributed.tensor import DeviceMesh, DTensor, Replicate, Shard",
    r"\bcreate_selective": "from torch.utils.checkpoint import create_selective_checkpoint_contexts",
}
_VALUES = {
    "normal": "{0}",
    "large": "{0}.mul(9)",
    "tiny": "{0}.mul(1e-4)",
    "positive": "{0}.abs()",
    "negative": "{0}.abs().neg().sub(1)",
    "equal rows": "{0}.mul(0).add(torch.randn(()))",
}
_CALLED = ("checkpoint", "decorator")  # kinds of block that become a function
_WIDTH = 120
# Torch reads this when the decorator runs, which is before SETTINGS apply.
_SUBGRAPH_SWITCH = "torch._dynamo.config.enable_invoke_subgraph_regional_compile = True"


def render(program: Parts) -> str:
    writer = _Writer(program)
    for function in program.functions:
        lines = writer.body(function.body, function.returns)
        writer.define(function.name, [each.name for each in function.parameters], lines, function.decorator)
    body = writer.body(program.body, ", ".join(program.outputs))
    used = {name for step in program.steps() for name in step.uses}
    shared = [source.strip() for name, source in program.definitions if name in used]
    text = "\n\n\n".join([*shared, *writer.definitions, _entry(program, body), _make_inputs(program)])
    imports = imports_for(text)
    constants = ['MARK = {"compile_with_inductor": 0}'] if "MARK" in text else []
    constants += [f"SETTINGS = {literal(dict(program.settings))}"] if program.settings else []
    constants += [_SUBGRAPH_SWITCH] if "get_invoke_" in text else []
    source = "\n\n".join("\n".join(part) for part in (imports, constants) if part) + f"\n\n\n{text}"
    return "".join(f"{piece}\n" for line in source.splitlines() for piece in _wrapped(line))


def imports_for(text: str) -> list[str]:
    return ["import torch", *(line for pattern, line in _IMPORTS.items() if re.search(pattern, text))]


def _wrapped(line: str, depth: int = 0) -> list[str]:
    """A long line is broken after a comma inside brackets. `depth` is how many are open where it starts."""
    last, open_there, open_now = 0, 0, depth
    for at, character in enumerate(line[:_WIDTH] if len(line) > _WIDTH else ""):
        open_now += {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}.get(character, 0)
        if open_now and line.startswith(", ", at):
            last, open_there = at, open_now
    if not last:
        return [line]
    indent = len(line) - len(line.lstrip()) + (0 if depth else 8)
    return [line[: last + 1], *_wrapped(" " * indent + line[last + 2 :], open_there)]


def literal(value: object) -> str:
    """For the generator's own values, none of which holds a quote."""
    return repr(value).replace("'", '"')


class _Writer:
    def __init__(self, program: Parts) -> None:
        self.definitions: list[str] = []
        self.reads = Counter(name for step in program.steps() for name in step.operands)
        self.reads.update([*program.outputs, *(function.returns for function in program.functions)])
        self.blocks = 0

    def define(self, name: str, parameters: list[str], lines: list[str], decorator: str = "") -> None:
        header = [f"def {name}({', '.join(parameters)}):"]
        if decorator:
            header.insert(0, f"@{decorator}")
        self.definitions.append("\n".join(header + _indented(lines)))

    def body(self, statements: tuple[Statement, ...], returns: str) -> list[str]:
        return [*self._lines(statements), f"return {returns}".strip()]

    def _lines(self, statements: tuple[Statement, ...]) -> list[str]:
        lines = []
        for statement in statements:
            if isinstance(statement, Step):
                names = [each.name if self.reads[each.name] else f"_{each.name}" for each in statement.results]
                lines.append(_assignment(names, statement.template.format(*statement.operands)))
            elif statement.kind in _CALLED:
                lines.append(self._call(statement))
            else:
                lines += self._with(statement)
        return lines

    def _with(self, block: Block) -> list[str]:
        """Blocks that hold nothing but each other share one `with`."""
        headers, body = [block.header], block.body
        while len(body) == 1 and isinstance(inner := body[0], Block) and inner.kind not in _CALLED:
            headers.append(inner.header)
            body = inner.body
        line = f"with {', '.join(headers)}:"
        start = [line]
        if len(headers) > 1 and len(line) > 90:
            start = ["with (", *_indented([f"{each}," for each in headers]), "):"]
        return [*start, *_indented(self._lines(body))]

    def _call(self, block: Block) -> str:
        steps = list(steps_in(block.body))
        defined = [each.name for step in steps for each in step.results]
        inside = Counter(name for step in steps for name in step.operands)
        parameters = [name for name in inside if name not in defined]
        returned = [name for name in defined if self.reads[name] > inside[name]]
        lines = self.body(block.body, ", ".join(returned))
        self.blocks += 1
        name = f"block{self.blocks}"
        if block.kind == "decorator":
            self.define(name, parameters, lines, block.header)
            return _assignment(returned, f"{name}({', '.join(parameters)})")
        self.define(name, parameters, lines)
        options = ["use_reentrant=False"]
        if block.header:
            self.define(f"policy{self.blocks}", [], [f"return create_selective_checkpoint_contexts({block.header})"])
            options.append(f"context_fn=policy{self.blocks}")
        return _assignment(returned, f"checkpoint({', '.join([name, *parameters, *options])})")


def _assignment(names: list[str], expression: str) -> str:
    return f"{', '.join(names)} = {expression}" if names else expression


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


def _entry(program: Parts, body: list[str]) -> str:
    arguments = [each.value.name for each in program.inputs if each.role == "argument"]
    owned = [each for each in program.inputs if each.role != "argument"]
    if not owned:
        return "\n".join([f"def fn({', '.join(arguments)}):", *_indented(body)])
    forms = {
        "parameter": "self.{0} = torch.nn.Parameter({1})",
        "buffer": "self.{0} = torch.nn.Buffer({1})",
        "layer": "self.{0} = {1}",
    }
    fields = [forms[each.role].format(each.value.name, each.layer or _tensor(each)) for each in owned]
    names = [each.value.name for each in owned]
    fetch = _assignment(names, ", ".join(f"self.{name}" for name in names))
    methods = ["def __init__(self):", *_indented(["super().__init__()", *fields]), ""]
    methods += [f"def forward({', '.join(['self', *arguments])}):", *_indented([fetch, *body])]
    return "\n".join(["class Model(torch.nn.Module):", *_indented(methods), "", "", "fn = Model()"])


def _make_inputs(program: Parts) -> str:
    arguments = [each for each in program.inputs if each.role == "argument"]
    tensors = [f"{_tensor(each)}.requires_grad_()" if each.grad else _tensor(each) for each in arguments]
    lines = [f"return ({tensors[0]},)" if len(tensors) == 1 else f"return ({', '.join(tensors)})"]
    if len(lines[0]) > 100:
        lines = ["return (", *_indented([f"{each}," for each in tensors]), ")"]
    if any("n" in str(size) for each in arguments for size in each.value.shape):
        lines.insert(0, "n = int(torch.randint(9, 15, ()))")
    return "\n".join(["def make_inputs():", *_indented(lines)])


def _tensor(made: Input) -> str:
    if made.source:
        return made.source
    shape, suffix = made.value.shape, ""
    if made.layout == "transposed":
        shape, suffix = (*shape[:-2], shape[-1], shape[-2]), ".mT"
    elif made.layout == "sliced":
        shape, suffix = (*shape, 2), "[..., 0]"
    elif made.layout == "offset":
        shape, suffix = (2, *shape), "[1]"
    elif made.layout == "expanded":
        shape, suffix = (1, *shape[1:]), f".expand({_sizes(shape)})"
    if made.value.dtype == "bool":
        return f"(torch.randn({_sizes(shape)}) > 0){suffix}"
    dtype = "" if made.value.dtype in ("float32", "int64") else f", dtype=torch.{made.value.dtype}"
    if not made.value.is_float:
        return f"torch.randint(-4, 5, [{', '.join(map(str, shape))}]{dtype}){suffix}"
    values = f"torch.randn({_sizes(shape)}{dtype})"
    values = _VALUES[made.values].format(values)
    # Rounding gives zeros, and dividing by them gives infinity and NaN.
    return (values if made.finite else f"{values}.round().div({values}.mul(2).round())") + suffix


def _sizes(shape: Shape) -> str:
    return ", ".join(map(str, shape)) or "()"
