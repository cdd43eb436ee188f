"""The private torch names that this package uses."""

import contextlib
import functools
import inspect
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import torch
import torch._functorch.config
import torch._inductor.config
from torch._dynamo import variables
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.comptime import comptime
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._functorch.compile_utils import fx_graph_cse
from torch._functorch.partitioners import default_partition, min_cut_rematerialization_partition
from torch._guards import TracingContext, detect_fake_mode, tracing
from torch._ops import OpOverload
from torch._prims.rng_prims import run_with_rng_state
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import GraphModule, Node
from torch.fx._lazy_graph_module import _LazyGraphModule as LazyGraphModule
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.fx.graph import _BoxedCodeGen

__all__ = ["LazyGraphModule", "aot_autograd", "comptime", "default_partition", "fx_graph_cse"]

Function = TypeVar("Function", bound=Callable[..., Any])

# Graphs straight from Dynamo hold functions that have no tags, so draws are told by name.
_DRAWS = ("_rng_state", "rand", "dropout", "bernoulli", "normal", "uniform", "multinomial", "poisson", "rrelu")


def annotations(node: Node) -> Mapping[str, Any]:
    return node.meta.get("custom") or {}


def attribute(gm: torch.nn.Module | None, target: object) -> Any:
    return operator.attrgetter(str(target))(gm)


def values_in(node: Node) -> list[Any]:
    value = node.meta.get("val", node.meta.get("example_value"))
    return [value] if isinstance(value, torch.Tensor) else torch.utils._pytree.tree_leaves(value)


def fill_in_replayed_draws(gm: GraphModule) -> None:
    """Torch's partitioner leaves these without a fake value, which a region that reads one needs."""
    for node in gm.graph.find_nodes(op="call_function", target=run_with_rng_state):
        if "val" not in node.meta:
            (state, draw, *args), kwargs = torch.fx.map_arg((node.args, node.kwargs), lambda each: each.meta["val"])
            with detect_fake_mode([state, *args]) or contextlib.nullcontext():
                node.meta["val"] = draw(*args, **kwargs)


def storages(node: Node) -> set[int]:
    tensors = [each for each in values_in(node) if isinstance(each, torch.Tensor) and each.layout == torch.strided]
    return {each.untyped_storage()._cdata for each in tensors}


def storage_sizes(node: Node) -> dict[int, int]:
    """In bytes, at the sizes that were traced. A size that depends on data counts as none."""
    tensors = [each for each in values_in(node) if isinstance(each, torch.Tensor) and each.layout == torch.strided]
    sizes: dict[int, Any] = {each.untyped_storage()._cdata: each.untyped_storage().nbytes() for each in tensors}
    return {storage: size if isinstance(size, int) else size.node.hint or 0 for storage, size in sizes.items()}


def written_by(node: Node) -> list[Node]:
    """The arguments that an op writes to."""
    written: list[Any] = []
    if isinstance(node.target, OpOverload):
        for at, name in _written_parameters(node.target):
            written.append(node.args[at] if at < len(node.args) else node.kwargs.get(name))
    elif node.op in ("call_function", "call_method"):  # a graph straight from Dynamo
        name = getattr(node.target, "__name__", str(node.target))
        in_place = name.endswith("_") and not name.endswith("__") and name not in ("and_", "or_", "not_")
        augmented = (
            getattr(operator, name, None) is node.target and hasattr(torch.Tensor, f"__{name}__") and name[0] == "i"
        )
        if in_place or augmented or name == "setitem" or node.kwargs.get("inplace"):
            written += node.args[:1]
        written.append(node.kwargs.get("out"))
    return [leaf for each in written for leaf in torch.utils._pytree.tree_leaves(each) if isinstance(leaf, Node)]


@functools.cache
def _written_parameters(op: OpOverload) -> list[tuple[int, str]]:
    # Batch norm updates its running statistics, though its schema does not say so.
    hidden = ("running_mean", "running_var") if op is torch.ops.aten.native_batch_norm.default else ()
    return [
        (at, parameter.name)
        for at, parameter in enumerate(op._schema.arguments)
        if (parameter.alias_info and parameter.alias_info.is_write) or parameter.name in hidden
    ]


def is_ordered(node: Node) -> bool:
    """Whether an op draws, asserts or has an effect beyond its writes."""
    if isinstance(node.target, OpOverload):
        if torch.Tag.nondeterministic_seeded in node.target.tags:
            return True
        return node.is_impure() and (node.target.namespace != "aten" or not written_by(node))
    name = getattr(node.target, "__name__", str(node.target))
    return node.op in ("call_function", "call_method") and any(word in name for word in _DRAWS)


def switches_a_mode(node: Node) -> bool:
    """Dynamo's graphs turn gradients and autocast on and off by nodes, which no op may pass."""
    name = getattr(node.target, "__name__", "")
    return not isinstance(node.target, OpOverload) and name.startswith(("_set_", "set_", "_enter_", "_exit_"))


def checkpointed_block(node: Node) -> object:
    return node.meta.get("ac_graph_id")


def compile_with_inductor(region: GraphModule, example_inputs: list[Any], configs: Mapping[str, Any]) -> Any:
    for name in configs:
        if not hasattr(torch._inductor.config, name):
            raise ValueError(f"Invalid inductor config key {name!r}: it is not in torch._inductor.config")
    context = TracingContext.try_get() or TracingContext(detect_fake_mode(example_inputs))
    compiler_config: Any = torch.compiler.config
    with (
        tracing(context),
        unset_fake_temporarily(),  # Inductor copies the region, real constants and all
        torch._inductor.config.patch(dict(configs)),
        compiler_config.patch(cache_key_tag=compiler_config.cache_key_tag + _ranges_of(example_inputs)),
        # Recomputation was settled for the whole graph, and must not be planned again for a part.
        torch._functorch.config.patch(remat_using_tags_for_fwd_loss_bwd_graph=False),
        torch.fx.traceback.preserve_node_meta(False),
    ):
        return torch._inductor.standalone_compile(
            region, example_inputs, dynamic_shapes="from_tracing_context", aot=True
        )


def _ranges_of(example_inputs: list[Any]) -> str:
    """Inductor's code checks those of data-dependent sizes, and its cache keys lack them."""
    sizes = [each.node for each in example_inputs if isinstance(each, torch.SymInt) and free_unbacked_symbols(each)]
    return "".join(str(size.shape_env.bound_sympy(size.expr)) for size in sizes)


def as_result(gm: GraphModule, boxed: bool = True) -> Any:
    """Taking one list lets the graph free its inputs early. A graph that unpacks its own inputs stays as it is."""
    if boxed and type(gm.graph._codegen) is torch.fx.CodeGen:
        gm.graph.set_codegen(_BoxedCodeGen())
        gm.recompile()
    if torch._functorch.config.force_autograd_cache:
        from torch._inductor.output_code import RegionalOutputCode

        return RegionalOutputCode(gm)
    return gm


def min_cut_without_cse(joint: GraphModule, *args: Any, **kwargs: Any) -> tuple[GraphModule, GraphModule]:
    with torch._functorch.config.patch(cse=False):
        return min_cut_rematerialization_partition(joint, *args, **kwargs)


def cse_is_on() -> bool:
    return torch._functorch.config.cse


def never_a_frame_of_its_own(function: Function) -> Function:
    """Dynamo may inline the function. Where it cannot, the function runs as it is and its callees are compiled."""
    torch._dynamo.eval_frame.skip_code(function.__code__)
    return function


@never_a_frame_of_its_own
def dynamo_is_watching() -> bool:
    return torch._C._dynamo.eval_frame.get_eval_frame_callback() is not None


@functools.cache
def show_all_of_functional_to_modes() -> None:
    """Dynamo tells a torch function mode only of functions that torch lists as overridable. A few are not listed."""
    helpers = ("boolean_dispatch", "assert_int_or_pair", "handle_torch_function", "has_torch_function")
    for name, function in vars(torch.nn.functional).items():
        if inspect.isroutine(function) and not name.startswith(("_", *helpers)):
            variables.torch.get_overridable_functions().add(function)


class TracedFrame:
    """The variables of a function that Dynamo is tracing. Reading them adds no input and no guard."""

    def __init__(self, context: Any) -> None:
        self._translator = context._i_will_not_complain_if_bc_breaks_InstructionTranslator()
        self.graph = context.graph()
        self.notes = vars(self._translator).setdefault("scope_notes", {})

    def leaves(self, name: str) -> list[Any]:
        return self._leaves(self._translator.symbolic_locals.get(name))

    def keywords(self, name: str) -> dict[str, list[Any]]:
        items = getattr(self._realized(self._translator.symbolic_locals.get(name)), "items", {})
        return {key.vt.as_python_constant(): self._leaves(value) for key, value in items.items()}

    def function(self, name: str) -> Any:
        return getattr(self._realized(self._translator.symbolic_locals.get(name)), "fn", None)

    def _leaves(self, variable: Any) -> list[Any]:
        variable = self._realized(variable)
        if isinstance(variable, variables.BaseListVariable):
            return [leaf for each in variable.items for leaf in self._leaves(each)]
        if isinstance(variable, variables.ConstDictVariable):
            return [leaf for each in variable.items.values() for leaf in self._leaves(each)]
        if isinstance(variable, variables.TensorVariable | variables.SymNodeVariable):
            proxy = variable.as_proxy()
            # In the body of a higher-order op, an outer value has a placeholder of its own.
            return [self._translator.output.current_tracer.lifted_freevars.get(proxy, proxy).node]
        if isinstance(variable, variables.ConstantVariable):
            return [variable.value if isinstance(variable.value, int | float | str | torch.dtype) else None]
        return [] if isinstance(getattr(variable, "value", None), torch.nn.Module) else [None]

    @staticmethod
    def _realized(variable: Any) -> Any:
        """None if the traced code never looked at it."""
        return variable.realize() if variable is not None and variable.is_realized() else None


def dynamo_nodes_behind(gm: GraphModule) -> dict[Node, Node]:
    """In Dynamo's graph each node stands for itself. AOTAutograd's forward is traced from one that is still at hand."""
    inputs = gm.graph.find_nodes(op="placeholder")
    if not any("desc" in node.meta for node in inputs):
        return {node: node for node in gm.graph.nodes}
    found = {}
    with contextlib.suppress(AttributeError):  # no frame is being compiled
        graph = InstructionTranslator.current_tx().output.graph
        by_name = {node.name: node for node in graph.nodes}
        their_inputs = graph.find_nodes(op="placeholder")
        for node in gm.graph.nodes:
            if type(node.meta.get("desc")).__name__ == "PlainAOTInput" and node.op == "placeholder":
                found[node] = their_inputs[node.meta["desc"].idx]
            elif node.meta.get("partitioner_tag") != "is_backward":
                for source in node.meta.get("from_node", ()):
                    if source.name in by_name:
                        found[node] = by_name[source.name]
    return found
