"""What a model did in eager, as lines of torch. Any selection of them is a case."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

MARKED = "annotate("


@dataclass(frozen=True)
class Value:
    """A tensor as a line made or read it. It becomes an input wherever the line that made it is left out."""

    shape: tuple[int, ...]
    dtype: str
    order: tuple[int, ...]  # of its dimensions in memory
    requires_grad: bool
    low: float
    high: float
    mean: float
    deviation: float
    file: str
    made: str = "saved"  # or literal, alike (random, with its mean and deviation) or plain (random)
    literal: str = ""

    def expression(self) -> str:
        text = self._elements()
        if self.order != tuple(range(len(self.shape))):
            back = tuple(sorted(range(len(self.order)), key=self.order.__getitem__))
            text += f".permute{self.order}.contiguous().permute{back}"
        return text + ".requires_grad_()" * self.requires_grad

    def _elements(self) -> str:
        dtype = "" if self.dtype in ("torch.float32", "torch.int64") else f", dtype={self.dtype}"
        if self.made == "saved":
            corner = ", ".join(f":{size}" for size in self.shape) or "..."
            return f"torch.load({self.file!r})[{corner}].contiguous()"
        if self.made == "literal":
            return f"torch.tensor({self.literal}{dtype})"
        if self.dtype == "torch.bool":
            return f"(torch.rand({self.shape}) < {self.mean:.2g})"
        if "int" in self.dtype:
            return f"torch.randint({int(self.low)}, {int(self.high) + 1}, {self.shape}{dtype})"
        if self.made == "plain":
            return f"torch.randn({', '.join(map(str, self.shape)) or '()'}{dtype})"
        if self.low > 0:
            return f"(torch.rand({self.shape}{dtype}) * {self.high - self.low:.3g} + {self.low:.3g})"
        return f"(torch.randn({self.shape}{dtype}) * {self.deviation:.3g} + {self.mean:.3g})"


@dataclass(frozen=True)
class Line:
    text: str  # a statement, with {} round the name of each tensor
    results: tuple[str, ...]
    reads: tuple[str, ...]
    contexts: tuple[str, ...]  # of the `with` round it

    @property
    def is_marked(self) -> bool:
        return any(each.startswith(MARKED) for each in self.contexts)


@dataclass(frozen=True)
class Transcript:
    lines: tuple[Line, ...]
    values: dict[str, Value] = field(default_factory=dict)
    settings: str = ""  # a literal

    @property
    def inputs(self) -> list[str]:
        made = {name for line in self.lines for name in line.results}
        return list(dict.fromkeys(name for line in self.lines for name in line.reads if name not in made))

    @property
    def sizes(self) -> list[int]:
        return sorted({size for name in self.inputs for size in self.values[name].shape}, reverse=True)

    def with_input(self, name: str, value: Value) -> "Transcript":
        return replace(self, values={**self.values, name: value})

    def resized(self, old: int, new: int) -> "Transcript":
        """Wherever that number stands, in a shape or in a line. An index that could reach it stays in range."""

        def smaller(value: Value) -> Value:
            is_an_index = "int" in value.dtype and new <= value.high < old
            value = replace(value, low=min(value.low, 0), high=new - 1) if is_an_index else value
            return replace(value, shape=tuple(new if size == old else size for size in value.shape))

        lines = tuple(
            replace(each, text=re.sub(rf"(?<![\w.]){old}(?![\w.])", str(new), each.text)) for each in self.lines
        )
        return replace(self, lines=lines, values={name: smaller(self.values[name]) for name in self.inputs})

    @property
    def source(self) -> str:
        read = {name for line in self.lines for name in line.reads}
        made = [name for line in self.lines for name in line.results]
        names = {name: f"x{at}" for at, name in enumerate(self.inputs)} | {
            name: f"t{at}" for at, name in enumerate(made)
        }
        body = "\n".join(self._body(names))
        inputs = "".join(f"        {self.values[name].expression()},\n" for name in self.inputs)
        imports = ["import torch", *["import torch.nn.functional as F"] * ("F." in body)]
        imports += ["from torch.fx.traceback import annotate"] * (MARKED in body)
        settings = f"\nSETTINGS = {self.settings}\n" if self.settings else ""
        return (
            "\n".join(imports)
            + f"\n{settings}\n\ndef fn({', '.join(names[each] for each in self.inputs)}):\n{body}\n"
            + f"    return {', '.join(names[each] for each in made if each not in read)}\n\n\n"
            + f"def make_inputs():\n    return (\n{inputs}    )\n"
        )

    def _body(self, names: dict[str, str]) -> Iterator[str]:
        contexts: tuple[str, ...] = ()
        for line in self.lines:
            if line.contexts and line.contexts != contexts:
                yield f"    with {', '.join(line.contexts)}:"
            contexts = line.contexts
            for statement in line.text.format_map(names).splitlines():
                yield "    " * (1 + bool(contexts)) + statement
