"""A program as plain data. Every value has a name that is unique in the program."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

# A size is a number, an expression in the dynamic size `n`, or a data-dependent size such as `u3`.
Size = int | str
Shape = tuple[Size, ...]


@dataclass(frozen=True)
class Value:
    name: str
    shape: Shape
    dtype: str  # a torch dtype's name; "size" for a Python int, whose expression is shape[0]; or "layer"

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def is_data_dependent(self) -> bool:
        return any("u" in str(size) for size in self.shape)


@dataclass(frozen=True)
class Input:
    value: Value
    grad: bool = False
    role: str = "argument"  # or parameter, buffer or layer, which make the program a module
    layout: str = "contiguous"  # or transposed, sliced, offset or expanded
    finite: bool = True
    layer: str = ""  # the source that builds a layer
    source: str = ""  # that makes the tensor, where not any values will do
    values: str = "normal"  # or large, tiny, positive, negative or equal rows


@dataclass(frozen=True)
class Step:
    op: str
    template: str  # with {0}, {1}, ... for the operands
    operands: tuple[str, ...]
    results: tuple[Value, ...]
    features: frozenset[str] = frozenset()
    uses: tuple[str, ...] = ()  # the program's functions and the shared definitions that it names


@dataclass(frozen=True)
class Block:
    """A `with` block, or for the kinds checkpoint and decorator a function that is called on the spot."""

    kind: str
    header: str
    body: tuple["Statement", ...]
    features: frozenset[str] = frozenset()


Statement = Step | Block


@dataclass(frozen=True)
class Function:
    """A function that steps call by name. It sees only its parameters."""

    name: str
    parameters: tuple[Value, ...]
    body: tuple[Statement, ...]
    returns: str
    decorator: str = ""


@dataclass(frozen=True)
class Parts:
    """All that a program is made of."""

    inputs: tuple[Input, ...]
    body: tuple[Statement, ...]
    outputs: tuple[str, ...]
    functions: tuple[Function, ...] = ()
    settings: tuple[tuple[str, Any], ...] = ()
    definitions: tuple[tuple[str, str], ...] = ()  # shared source by name, such as a custom op

    def steps(self) -> list[Step]:
        bodies = (self.body, *(function.body for function in self.functions))
        return [step for body in bodies for step in steps_in(body)]


def steps_in(body: tuple[Statement, ...]) -> Iterator[Step]:
    for statement in body:
        if isinstance(statement, Step):
            yield statement
        else:
            yield from steps_in(statement.body)
