"""Every private torch name that the harness uses, and every difference between torch versions."""

import contextlib
import ctypes
import functools
import importlib
import math
import operator
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any, ClassVar
from unittest import mock

import torch

from harness import versions
from harness.errors import UsageError, nearest

if versions.release(torch.__version__) < versions.OLDEST:
    raise UsageError(f"torch {torch.__version__} is too old: regional-harness needs torch 2.13 or newer.")

import torch._dynamo
import torch._functorch.config
import torch._inductor.compile_fx
import torch._inductor.config
import torch.fx.traceback
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.functional_export import dynamo_graph_capture_for_export
from torch._functorch import partitioners
from torch._functorch.aot_autograd import aot_compile_joint_with_descriptors, aot_export_joint_with_descriptors
from torch._guards import TracingContext, tracing
from torch._higher_order_ops.cond import CondOp
from torch._higher_order_ops.scan import ScanOp
from torch._higher_order_ops.while_loop import WhileLoopOp
from torch._inductor import codecache
from torch._inductor.standalone_compile import AOTCompiledArtifact
from torch._ops import HigherOrderOperator, OpOverload
from torch._subclasses.fake_tensor import FakeTensor, unset_fake_temporarily
from torch.fx._graph_pickler import GraphPickler, Options
from torch.fx._lazy_graph_module import _LazyGraphModule as LazyGraphModule
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.attention import flex_attention
from torch.nn.utils.stateless import _reparametrize_module as reparametrize
from torch.utils._python_dispatch import TorchDispatchMode

__all__ = [
    "AOTCompiledArtifact",
    "FakeTensor",
    "HigherOrderOperator",
    "LazyGraphModule",
    "TorchDispatchMode",
    "aot_autograd",
    "codecache",
    "reparametrize",
]

PARTITIONERS: dict[str, Callable[..., Any]] = {
    "default": partitioners.default_partition,
    "min_cut": partitioners.min_cut_rematerialization_partition,
}
inductor_config: Any = torch._inductor.config
reset_compiler = torch._dynamo.reset
_SAMPLERS = ("rand", "bernoulli", "normal", "uniform", "multinomial", "exponential", "poisson", "geometric")


def require_cpp_compiler() -> None:
    from torch._inductor.cpp_builder import get_cpp_compiler

    try:
        get_cpp_compiler()
    except Exception:
        raise UsageError(
            "Inductor needs a C++ compiler and found none. Install g++, or use --depth partition."
        ) from None


@contextlib.contextmanager
def configured(config: Mapping[str, Any]) -> Iterator[None]:
    """Apply dotted config names. Whatever the body changes in torch's compiler configs is undone too."""
    with contextlib.ExitStack() as stack:
        for module in (inductor_config, torch._functorch.config, torch._dynamo.config):
            stack.callback(_restorer(module))
        for name, value in config.items():
            module, key = split_config_name(name)
            stack.enter_context(module.patch({key: value}))
        yield


def _restorer(module: Any) -> Callable[[], None]:
    def override(entry: Any) -> Any:
        return entry.user_override.get() if hasattr(entry.user_override, "get") else entry.user_override

    before = [(name, entry, override(entry)) for name, entry in module._config.items()]

    def restore() -> None:
        for name, entry, value in before:
            if override(entry) is not value and entry.alias is None:
                setattr(module, name, value)

    return restore


def split_config_name(name: str) -> tuple[Any, str]:
    owner, found, key = str(name).partition(".config.")
    try:
        module = importlib.import_module(f"{owner}.config") if found and owner.startswith("torch") else None
    except ImportError:
        module = None
    if key in getattr(module, "_config", ()):
        return module, key
    owners = (module, inductor_config, torch._dynamo.config, torch._functorch.config)
    names = [f"{each.__name__}.{key}" for each in owners if each for key in getattr(each, "_config", ())]
    same_ending = [each for each in names if each.endswith(f".{name}")]
    hint = f" Did you mean {same_ending[0]!r}?" if same_ending else nearest(name, names)
    raise UsageError(f"Unknown config key {name!r}.{hint}")


def cpp_configs() -> dict[str, Any]:
    """The settings that decide the C++ compiler's flags."""
    return {name: getattr(inductor_config, name) for name in inductor_config._config if name.startswith("cpp.")}


def shared_library_builder() -> Callable[[str], ctypes.CDLL]:
    """Builds C++ with the flags and the precompiled header of Inductor's kernels, but without Python bindings."""

    class Library(codecache.CppPythonBindingsCodeCache):
        cache: ClassVar[dict[str, Any]] = {}  # type: ignore[misc]

        @classmethod
        def _load_library_inner(cls, path: str, key: str) -> Any:
            return ctypes.CDLL(path)

    return Library.load


def inductor_config_names() -> list[str]:
    return list(inductor_config._config)


def current_annotations() -> dict[str, Any]:
    return torch.fx.traceback.get_current_meta().get("custom") or {}


def last_autograd_number() -> int:
    return torch.autograd._get_sequence_nr() - 1


def autograd_number(node: Any) -> int:
    return node._sequence_nr()


def version_of(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def surely_contiguous(tensor: torch.Tensor) -> bool:
    """Asking a tensor of symbolic size would add guards, so this goes by the sizes seen while tracing."""
    if tensor.layout != torch.strided:
        return False
    sizes, strides = (
        [getattr(getattr(n, "node", None), "hint", n) for n in each] for each in (tensor.shape, tensor.stride())
    )
    if None in sizes or None in strides:
        return tensor.dim() <= 1
    return all(
        size <= 1 or stride == math.prod(sizes[at + 1 :]) for at, (size, stride) in enumerate(zip(sizes, strides))
    )


def holds_values(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and bool(tensor.numel()) and not (tensor.is_meta or tensor._is_zerotensor())


def tables_of(module: torch.nn.Module) -> list[Any]:
    """The dicts in which a module keeps what is assigned to it."""
    return [vars(module), module._buffers, module._parameters]


def checkpoint_role(frame: FrameType) -> str | None:
    """Whether a frame of torch's runs a checkpointed block, recomputes one, or applies a policy to an op."""
    if frame.f_code.co_filename != torch.utils.checkpoint.__file__:
        return None
    roles = {
        "recompute_fn": "recompute",
        "backward": "recompute",
        "checkpoint": "block",
        "__torch_dispatch__": "policy",
    }
    return roles.get(frame.f_code.co_name)


@functools.cache
def op_name(op: Any) -> str:
    """A short name that is the same in every process."""
    if isinstance(op, OpOverload):
        return op.overloadpacket.__name__
    return op if isinstance(op, str) else getattr(op, "__name__", type(op).__name__)


@functools.cache
def is_view(op: Any) -> bool:
    if not isinstance(op, OpOverload):
        return False
    return op.is_view or torch.Tag.inplace_view in op.tags or op_name(op) == "_unsafe_view"


@functools.cache
def is_random(op: Any) -> bool:
    seeded = isinstance(op, OpOverload) and torch.Tag.nondeterministic_seeded in op.tags
    return seeded or op_name(op).endswith("_rng_state")


def is_sampler(op: Any) -> bool:
    """Whether the result is a draw, and not a function of the arguments' values with a draw mixed in."""
    return is_random(op) and op_name(op).startswith(_SAMPLERS)


@functools.cache
def _written_parameters(op: Any) -> list[tuple[int, str]]:
    if not isinstance(op, OpOverload):
        return []
    # Batch norm updates its running statistics, though its schema does not say so.
    hidden = ("running_mean", "running_var") if op_name(op) == "native_batch_norm" else ()
    return [
        (position, parameter.name)
        for position, parameter in enumerate(op._schema.arguments)
        if (parameter.alias_info and parameter.alias_info.is_write) or parameter.name in hidden
    ]


def written_arguments(op: Any, args: Any, kwargs: Any) -> list[Any]:
    return [args[at] if at < len(args) else kwargs.get(name) for at, name in _written_parameters(op)]


def effect_of(node: torch.fx.Node) -> str:
    """Why a node must keep its place, if it must."""
    if node.op != "call_function":
        return ""
    if is_random(node.target):
        return "draw"
    return "write" if _written_parameters(node.target) else "other" if node.is_impure() else ""


def runs_its_bodies(op: Any) -> bool:
    """Whether a higher-order op calls its bodies on plain tensors, so that their ops can be watched."""
    return op_name(op).startswith(("cond", "while_loop", "scan", "invoke_subgraph", "map_impl", "tag_activ"))


def subgraph_asks_for_compiling(node: torch.fx.Node) -> bool:
    options = (node.meta.get("custom") or {}).get("nested_region_config")
    if options is None or op_name(node.target) != "invoke_subgraph":
        return False
    backward = node.meta.get("partitioner_tag") == "is_backward"
    return (options.bw_compiler if backward else options.fw_compiler) is not None


def is_boxed(compiled: Any) -> bool:
    return getattr(compiled, "_boxed_call", False)


def call_compiled(compiled: Any, arguments: list[Any]) -> Any:
    """Call what a pass returned, in the convention that it asks for."""
    return compiled(arguments) if is_boxed(compiled) else compiled(*arguments)


def boxed(function: Any) -> Any:
    function._boxed_call = True
    return function


def graph_module_in(compiled: Any) -> torch.fx.GraphModule | None:
    inner = getattr(compiled, "_graph_module", compiled)
    return inner if isinstance(inner, torch.fx.GraphModule) else None


def region_compiler(marking: str) -> tuple[Any, str]:
    """The attribute through which a pass of this kind reaches Inductor."""
    if marking == "subgraph":
        return torch._inductor.compile_fx, "compile_fx_inner"
    # The public function looks this one up at each call, so it does not matter how a pass imported it.
    return sys.modules["torch._inductor.standalone_compile"], "standalone_compile"


def uncompiled(fn: Any) -> Any:
    """What `torch.compile` was given, if this is its result."""
    return fn._orig_mod if isinstance(fn, torch._dynamo.OptimizedModule) else torch._dynamo.eval_frame.innermost_fn(fn)


def root_cause(error: BaseException) -> BaseException:
    while isinstance(inner := getattr(error, "inner_exception", None), BaseException):
        error = inner
    return error


def is_restart(error: BaseException) -> bool:
    """Dynamo's way of starting a trace again. It is no failure."""
    return isinstance(error, torch._dynamo.exc.RestartAnalysis)


def graph_breaks() -> Counter[str]:
    """Dynamo's reasons so far in this process."""
    counters = torch._dynamo.utils.counters
    return counters["graph_break"] + counters["unimplemented"]


@contextlib.contextmanager
def plain_control_flow(used: set[str], plain_flex: bool) -> Iterator[None]:
    """Run cond, while_loop and scan as the Python that they stand for. Torch's eager versions trace."""

    def cond(_: Any, predicate: Any, then: Any, otherwise: Any, operands: Any, **__: Any) -> Any:
        return (then if predicate else otherwise)(*operands)

    def while_loop(_: Any, test: Any, body: Any, carried: Any, extra: Any, **__: Any) -> Any:
        first = carried
        while test(*carried, *extra):
            carried = body(*carried, *extra)
        if any(getattr(end, "requires_grad", False) and not start.requires_grad for start, end in zip(first, carried)):
            used.add("a carry that gains a gradient")
        return carried

    def scan(_: Any, combine: Any, carried: Any, xs: Any, additional_inputs: Any, **__: Any) -> Any:
        rows = []
        for step in range(len(xs[0])):
            results = list(combine(*carried, *(x[step] for x in xs), *additional_inputs))
            results = torch.utils._pytree.tree_leaves(results)
            carried, row = results[: len(carried)], results[len(carried) :]
            rows.append(row)
        return (*carried, *(None if column[0] is None else torch.stack(column) for column in zip(*rows)))

    utilities = sys.modules["torch._higher_order_ops.utils"]
    compile_and_call = utilities._hop_compile_and_call

    def call(function: Any, args: Any, kwargs: Any = None) -> Any:
        name = function.__module__.rpartition(".")[2]
        if name not in ("cond", "while_loop", "scan"):
            return compile_and_call(function, args, kwargs)
        used.add(name)
        return function(*args, **(kwargs or {}))

    with (
        replaced(utilities, "_hop_compile_and_call", call),
        # Otherwise it compiles itself even in eager, which it cannot do while ops are watched.
        replaced(flex_attention, "_FLEX_ATTENTION_DISABLE_COMPILE_DEBUG", plain_flex),
        replaced(CondOp, "__call__", cond),
        replaced(WhileLoopOp, "__call__", while_loop),
        replaced(ScanOp, "__call__", scan),
    ):
        yield


def replaced(owner: Any, name: str, value: Any) -> Any:
    return mock.patch.object(owner, name, value)


def trace_step(step: Callable[..., Any], arguments: list[Any], dynamic: bool) -> tuple[Any, Any]:
    """Trace a whole training step into one graph. Returns it with the context for compiling it."""
    with (
        torch.fx.traceback.preserve_node_meta(),
        torch.compiler._non_strict_tracing_context(),
        torch.compiler._patch_engine_backward(),
    ):
        mode: Any = "symbolic" if dynamic else "fake"
        gm = make_fx(step, tracing_mode=mode, _allow_non_fake_inputs=True)(*arguments)
    forward: dict[int, torch.fx.Node] = {}
    for node in gm.graph.nodes:
        number = node.meta.get("seq_nr")
        if number is None or node.op in ("placeholder", "output") or node.target is operator.getitem:
            continue
        if not node.meta.get("autograd_backward"):
            forward.setdefault(number, node)
        elif number in forward and not node.meta.get("is_gradient_acc"):
            if custom := {**node.meta.get("custom", {}), **forward[number].meta.get("custom", {})}:
                node.meta["custom"] = custom
            for user in node.users:
                if user.target is operator.getitem and custom:
                    user.meta["custom"] = dict(custom)
    values = [node.meta.get("val") for node in gm.graph.nodes]
    fake_mode = next((value.fake_mode for value in values if isinstance(value, FakeTensor)), None)
    return gm, tracing(TracingContext(fake_mode))


def capture_for_export(module: torch.nn.Module, arguments: list[Any]) -> Any:
    # Every case is exported through one wrapper, so Dynamo would take their sizes for changes of one size.
    with torch.fx.traceback.preserve_node_meta(), torch._dynamo.config.patch(automatic_dynamic_shapes=False):
        return dynamo_graph_capture_for_export(module)(*arguments)


def compile_exported(gm: Any, arguments: list[Any], **compilers: Any) -> Callable[..., Any]:
    with (
        torch.fx.traceback.preserve_node_meta(),
        tracing(gm.meta["tracing_context"]),
        contextlib.ExitStack() as stack,
    ):
        joint = aot_export_joint_with_descriptors(stack, gm, tuple(arguments))
        compiled = aot_compile_joint_with_descriptors(joint, **compilers)
    state = [gm.get_parameter(name) for name in joint.params_spec]
    state += [gm.get_buffer(name) for name in joint.buffers_spec]
    return functools.partial(compiled, *state)


def can_be_pickled(node: torch.fx.Node) -> bool:
    """Beside compiled regions, torch's graph pickler takes torch's own ops and no other function."""
    package = (getattr(node.target, "__module__", None) or "torch").partition(".")[0]
    is_region = isinstance(getattr(node.target, "__wrapped__", None), AOTCompiledArtifact)
    return node.op != "call_function" or (package in ("torch", "_operator", "math", "builtins") and not is_region)


def forcing_autograd_cache() -> Any:
    return torch._functorch.config.patch(force_autograd_cache=True)


def pickled_and_loaded(gm: torch.fx.GraphModule) -> torch.fx.GraphModule:
    # Module stacks name classes, which need not be picklable, and the graph runs without them.
    saved = GraphPickler.dumps(gm, Options(None, node_metadata_key_filter=lambda key: not key.endswith("_stack")))
    fake_mode = TracingContext.get().fake_mode
    assert fake_mode is not None
    # As in a later process. Loading reports strides to its context, and would make constants fake.
    with tracing(TracingContext(fake_mode)), unset_fake_temporarily():
        loaded = GraphPickler.loads(saved, fake_mode)
    assert isinstance(loaded, torch.fx.GraphModule)
    loaded.recompile()
    return loaded


def with_flat_graph(gm: torch.fx.GraphModule, run: Callable[[list[Any]], Any]) -> Callable[..., Any]:
    """Call `run` in place of an exported module's graph, with the module's own packing and unpacking."""
    graph = gm.graph
    return lambda *inputs: graph.process_outputs(run(list(graph.process_inputs(*inputs))))
