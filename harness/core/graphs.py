"""A traced graph and its regions, as they stood before and after the pass."""

from dataclasses import dataclass, field

# Annotation keys to their values' canonical text.
Marks = dict[str, str]


@dataclass(frozen=True)
class Request:
    """What a mark asks of the pass."""

    region_id: str | None = None
    configs: tuple[tuple[str, str], ...] = ()


@dataclass
class Op:
    """One node of a graph, as it stood before the pass."""

    index: int
    name: str
    kind: str  # input, constant, tensor, size, item (of a tuple) or output
    target: str
    arguments: str  # with {n} where the op with index n is read
    inputs: tuple[int, ...]
    type: str
    marks: Marks
    request: Request | None
    body: str  # the higher-order op's body that holds it, or ""
    effect: str = ""  # write, draw (of random numbers) or other
    reads: tuple[int, ...] = ()  # storages, numbered within the graph
    writes: tuple[int, ...] = ()
    contiguous: bool = True
    numbered: bool = True  # it has the `seq_nr` by which torch links a backward op to its forward op
    made_by: Request | None = None  # for an input: the request of the forward op that saved it
    block: int | None = None  # the checkpointed block
    line: str = ""
    module: str = ""
    gives_a_tensor: bool = True
    own_configs: tuple[tuple[str, str], ...] = ()  # that a nested compile region's options ask for
    nbytes: int = 0  # of its results, at the sizes that were traced
    is_collective: bool = False
    was: int | None = None  # under a pipeline: its index before the last pass, if it is the very same node
    shares_marks_with: str = ""  # another op whose annotations are the very same dict
    sums_gradients: bool = False
    traced_at: str = ""  # the user's line, as torch's stack trace has it; `line` comes from eager
    site: str = ""  # the same for the ops of one line in one module, in whichever graph
    judged: bool | None = None  # its marks; None in a graph that passes have rewritten since


@dataclass(frozen=True)
class UntracedOp:
    """One that Dynamo left to run in eager."""

    name: str
    module: str
    line: str


@dataclass
class Region:
    """One call of the region compiler."""

    ops: list[int]
    configs: dict[str, str]  # the value that it was compiled with, for each config that a mark names
    nested: bool = False
    lowered_with: dict[str, str] | None = None  # the same configs while Inductor lowered it, if it did
    interpreted: bool = False  # its compiled form ran its ops one by one
    # For each config that a nested compile region names: as the region was handed over, and at each step of lowering.
    nested_configs: dict[str, str] = field(default_factory=dict)
    nested_lowered_with: dict[str, list[str]] = field(default_factory=dict)
    code: str = ""  # that Inductor generated
    draws: str = ""  # if that code draws numbers of its own: "shown" among its results, or "hidden"


@dataclass(frozen=True)
class ConfigChange:
    name: str
    before: str
    after: str
    by_inductor: bool


@dataclass
class Graph:
    role: str  # forward, backward, or step where one graph holds both
    ops: list[Op]
    regions: list[Region] = field(default_factory=list)
    default_configs: dict[str, str] = field(default_factory=dict)
    left_outside: set[int] = field(default_factory=set)  # ops still in the graph that came back
    order: list[int] = field(default_factory=list)  # in which that graph runs the ops, its regions' included
    lines: set[str] = field(default_factory=set)  # the source lines that torch says it traced
    call: int = 0  # the call of the case that compiled it
    compiled_ahead: bool = False  # a backward that was compiled with its forward, not when it was first needed
    configs_left_changed: list[ConfigChange] = field(default_factory=list)

    def regions_in_order(self) -> list[int]:
        """By their first ops. This is how regions are numbered for people."""
        return sorted(range(len(self.regions)), key=lambda number: min(self.regions[number].ops, default=-1))

    def region_of(self) -> dict[int, int]:
        return {index: number for number, region in enumerate(self.regions) for index in region.ops}

    def compiled_ops(self) -> set[int]:
        """Those in a region, and those in a body that only compiled ops call."""
        compiled = set(self.region_of())
        callers: dict[str, list[int]] = {}
        for op in self.ops:  # a body comes after its callers
            if op.body in callers and compiled.issuperset(callers[op.body]):
                compiled.add(op.index)
            for read in (self.ops[index] for index in op.inputs):
                if read.kind == "constant":
                    callers.setdefault(f"{op.body}.{read.target}".lstrip("."), []).append(op.index)
        return compiled

    def tensor_ops_in(self, region: int) -> list[Op]:
        members = (self.ops[index] for index in self.regions[region].ops)
        return [op for op in members if op.kind == "tensor"]
