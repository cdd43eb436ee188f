"""Antidotes for Inductor."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._inductor import compile_fx, decomposition, ir, lowering, pattern_matcher, scheduler
from torch._inductor.codegen import cpp_flex_attention_template
from torch._inductor.fx_passes import joint_graph, post_grad
from torch._inductor.graph import GraphLowering
from torch._inductor.kernel.flex import flex_cpu
from torch._inductor.standalone_compile import AOTCompiledArtifact
from torch._inductor.virtualized import V
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._ordered_set import OrderedSet

from harness.antidotes.patching import Patch, around, together, with_python_kernels


def no_op_returns_its_input() -> Patch:
    """Adding zeros or multiplying by ones is not removed where the result could be an output."""
    return keeping_no_ops(reaches_the_output)


def clones_become_one() -> Patch:
    """A clone that could be an output stays."""
    return keeping_clones(lambda clone: reaches_the_output(clone) and not is_written_by_a_custom_op(clone.args[0]))


def clone_of_a_written_input() -> Patch:
    """A clone of what a custom op has written stays, if it could be an output."""
    return keeping_clones(lambda clone: reaches_the_output(clone) and is_written_by_a_custom_op(clone.args[0]))


def keeping_clones(is_kept: Callable[[torch.fx.Node], bool]) -> Patch:
    def remove(original: Any, graph: torch.fx.Graph) -> None:
        others = [node for node in graph.nodes if not (node.target is torch.ops.aten.clone.default and is_kept(node))]
        original(mock.Mock(wraps=graph, nodes=others))

    return around(post_grad, "remove_noop_ops", remove)


def is_written_by_a_custom_op(node: Any) -> bool:
    return any("auto_functionalized" in str(each.target) for each in node.all_input_nodes)


def reaches_the_output(node: torch.fx.Node) -> bool:
    views = [user for user in node.users if getattr(user.target, "is_view", False)]
    return any(user.op == "output" for user in node.users) or any(map(reaches_the_output, views))


def keeping_no_ops(is_kept: Callable[[torch.fx.Node], bool]) -> Patch:
    def find_nodes(original: Any, **query: Any) -> list[torch.fx.Node]:
        return [node for node in original(**query) if not is_kept(node)]

    def remove(original: Any, gm: GraphModule, *constants: Any) -> None:
        with around(gm.graph, "find_nodes", find_nodes):
            original(gm, *constants)

    return around(joint_graph, "remove_no_ops", remove)


def detached_output_stops_a_gradient() -> Patch:
    """Each of a region's results is an object of its own, though it may share its memory."""

    def call(original: Any, artifact: Any, *args: Any) -> Any:
        met: set[int] = set()

        def own_object(tensor: torch.Tensor) -> torch.Tensor:
            is_repeated = id(tensor) in met
            met.add(id(tensor))
            return tensor.detach() if is_repeated else tensor

        return torch.utils._pytree.tree_map_only(torch.Tensor, own_object, original(artifact, *args))

    return around(AOTCompiledArtifact, "__call__", call)


def subgraph_returns_its_input() -> Patch:
    """A subgraph returns a copy in place of one of its inputs."""

    def create(original: Any, subgraph: Any, *operands: Any) -> Any:
        graph = subgraph.graph_module.graph
        output = graph.output_node()
        for node in output.all_input_nodes:
            if node.op == "placeholder" and torch.is_tensor(node.meta.get("val")):
                with graph.inserting_before(output):
                    clone = graph.call_function(torch.ops.aten.clone.default, (node,))
                clone.meta["val"] = node.meta["val"]
                output.replace_input_with(node, clone)
        return original(subgraph, *operands)

    return around(ir.InvokeSubgraph, "create", create)


def strided_operand_layout() -> Patch:
    """Inductor keeps the output strides of the graph that it was given, not those of its own second trace."""

    def compile_graph(original: Any, gm: GraphModule, *args: Any, **kwargs: Any) -> Any:
        values = [
            getattr(node, "meta", {}).get("val")
            for node in torch.utils._pytree.tree_leaves(gm.graph.output_node().args)
        ]

        def record(record_traced: Any, traced: GraphModule) -> None:
            record_traced(traced)
            strides = traced.graph.output_node().meta["original_output_strides"]
            # Inputs that were written come first, so the two lists are lined up from their ends.
            for position, value in zip(reversed(range(len(strides))), reversed(values)):
                if torch.is_tensor(value) and strides[position] is not None and len(strides[position]) == value.dim():
                    strides[position] = value.stride()

        with around(compile_fx, "_recursive_record_original_output_strides", record):
            return original(gm, *args, **kwargs)

    return around(compile_fx, "compile_fx", compile_graph)


def view_output_layout() -> Patch:
    """An output that is a view gets its very strides, and not only their order."""

    def run_node(original: Any, graph: Any, node: torch.fx.Node) -> Any:
        result, strides = original(graph, node), graph.user_visible_output_strides.get(node)
        if not (strides and isinstance(result, ir.TensorBox)):
            return result
        if not (isinstance(result.data, ir.BaseView) or getattr(node.target, "is_view", False)):
            return result
        with ir.IRNode.current_origins(OrderedSet([node])), graph.set_current_node(node), V.set_current_node(node):
            return ir.ExternKernel.require_exact_strides(result, strides)

    return around(GraphLowering, "run_node", run_node)


@contextlib.contextmanager
def calling_the_kernel_of(op: Any) -> Iterator[None]:
    """Inductor neither decomposes this op nor generates code for it."""
    with mock.patch.dict(decomposition.decompositions), mock.patch.dict(lowering.lowerings):
        decomposition.decompositions.pop(op, None)
        lowering.lowerings[op] = lowering.fallback_handler(op, add_to_fallback_set=False)
        decomposition.fast_random_decomps.cache_clear()
        try:
            yield
        finally:
            decomposition.fast_random_decomps.cache_clear()


def calling_the_kernel_if(op: Any, condition: Callable[..., bool]) -> Patch:
    """Inductor generates no code for this op where the condition holds of its arguments."""
    generate, call_the_kernel = lowering.lowerings[op], lowering.fallback_handler(op, add_to_fallback_set=False)

    def lower(*args: Any) -> Any:
        return (call_the_kernel if condition(*args) else generate)(*args)

    return mock.patch.dict(lowering.lowerings, {op: lower})


def bernoulli_float64() -> Patch:
    """`bernoulli` draws with eager's kernel."""
    return calling_the_kernel_of(torch.ops.aten.bernoulli.default)


def elu_gradient_at_nan() -> Patch:
    """The backwards of `elu`, `hardswish` and `hardtanh` are eager's kernels."""
    aten = torch.ops.aten
    ops = aten.elu_backward.default, aten.hardswish_backward.default, aten.hardtanh_backward.default
    return together(*map(calling_the_kernel_of, ops))


def var_mean_of_infinity() -> Patch:
    """`var_mean` is eager's kernel."""
    return calling_the_kernel_of(torch.ops.aten.var_mean.correction)


def times_zero_drops_nan() -> Patch:
    """A product with zero is folded only if the other factor is known too."""
    return mock.patch.object(joint_graph.UniformValueConstantFolder, "_add_peephole_patterns", lambda self: None)


def loss_backward_in_float32() -> Patch:
    """The backward of `nll_loss` is eager's kernel."""
    return calling_the_kernel_of(torch.ops.aten.nll_loss_backward.default)


def unused_bernoulli_dropped() -> Patch:
    """A draw in place counts as a side effect."""
    return mock.patch.object(ir.InplaceBernoulliFallback, "has_side_effects", lambda self: True, create=True)


def bernoulli_in_other_order() -> Patch:
    """The tensor that is filled has the strides that it has in eager."""

    def bernoulli(x: Any, *args: Any) -> Any:
        written = V.current_node.args[0].meta["val"]
        strides = [getattr(getattr(each, "node", None), "expr", each) for each in written.stride()]
        filled = lowering.empty_strided(x.get_size(), strides, dtype=x.get_dtype(), device=x.get_device())
        return lowering.bernoulli_(filled, *args)

    return mock.patch.dict(lowering.lowerings, {torch.ops.aten.bernoulli.p: bernoulli})


def flex_hides_nan() -> Patch:
    """A row's largest score is NaN if any is."""
    template = cpp_flex_attention_template.SOFTMAX_FUSIONS.replace("std::max(", "max_propagate_nan(")
    return mock.patch.object(cpp_flex_attention_template, "SOFTMAX_FUSIONS", template)


def flex_value_layout() -> Patch:
    """An operand gets a layout before that layout is looked at."""

    def contiguous_last_dim(original: Any, operand: Any) -> Any:
        if operand.maybe_get_stride() is None:
            return ir.ExternKernel.require_contiguous(operand)
        return original(operand)

    return around(flex_cpu, "contiguous_last_dim", contiguous_last_dim)


def foreach_reads_too_early() -> Patch:
    """What several items of a foreach op read is not computed in their kernel."""

    def can_fuse(original: Any, producer: Any, consumer: Any) -> bool:
        items = consumer.snodes if consumer.is_foreach() and not producer.is_foreach() else []
        readers = [each for each in items if each.used_buffer_names() & producer.get_buffer_names()]
        return len(readers) < 2 and original(producer, consumer)

    return around(scheduler.ForeachKernelSchedulerNode, "can_fuse", can_fuse)


def unfold_leaves_a_region() -> Patch:
    """`unfold` is eager's view."""
    return calling_the_kernel_of(torch.ops.aten.unfold.default)


def unbacked_output_layout() -> Patch:
    """An output whose strides depend on data gets them too."""

    def run_node(original: Any, graph: Any, node: torch.fx.Node) -> Any:
        result, strides = original(graph, node), graph.user_visible_output_strides.get(node)
        if not (strides and isinstance(result, ir.TensorBox) and free_unbacked_symbols(strides)):
            return result
        exact = [each.node.expr if isinstance(each, torch.SymInt) else each for each in strides]
        with ir.IRNode.current_origins(OrderedSet([node])), graph.set_current_node(node), V.set_current_node(node):
            copy = ir.ExternKernel.copy_input(result)
            ir.as_storage_and_layout(copy, exact_strides=exact)
        return copy

    return around(GraphLowering, "run_node", run_node)


def pattern_drops_marks() -> Patch:
    """All the nodes that a pattern puts in an op's place get that op's annotations."""
    original = pattern_matcher.ReplacementPatternEntry.replace_with_graph

    def replace(match: Any, graph: torch.fx.Graph, *args: Any, **kwargs: Any) -> None:
        before, annotations = set(graph.nodes), match.output_node().meta.get("custom")
        original(match, graph, *args, **kwargs)
        for node in set(graph.nodes) - before if annotations else ():
            node.meta.setdefault("custom", dict(annotations))

    return mock.patch.object(pattern_matcher.ReplacementPatternEntry, "replace_with_graph", staticmethod(replace))


def pool_indices_take_minutes() -> Patch:
    """The backward of a pool in three dimensions calls ATen's kernel past 25 windows, as that in two does."""

    def is_large(gradient: Any, x: Any, window: list[int], *args: Any) -> bool:
        return math.prod(window) > 25

    return calling_the_kernel_if(torch.ops.aten.avg_pool3d_backward.default, is_large)


@contextlib.contextmanager
def interpolation_of_infinity() -> Iterator[None]:
    """Linear interpolation is decomposed neither while it is traced nor by Inductor."""
    with contextlib.ExitStack() as stack:
        for name in ("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"):
            packet = getattr(torch.ops.aten, name)
            stack.enter_context(calling_the_kernel_of(packet.default))
            for op in (packet.default, packet.vec):
                for_shapes = {key: kernel for key, kernel in op.py_kernels.items() if key.name == "Meta"}
                stack.enter_context(with_python_kernels(op, for_shapes))
        yield


def maximum_not_found_again() -> Patch:
    """Tensors in half precision are compared by eager's kernel, which reads them as they are stored."""

    def in_half(*operands: Any) -> bool:
        return all(each.get_dtype() in (torch.bfloat16, torch.float16) for each in operands if hasattr(each, "data"))

    return calling_the_kernel_if(torch.ops.aten.eq.Tensor, in_half)


def cast_is_dropped() -> Patch:
    """Inductor rounds wherever eager does."""
    return torch._inductor.config.patch(emulate_precision_casts=True)


def adding_zeros_keeps_the_sign() -> Patch:
    """Adding zeros is not removed for floats."""
    add = torch.ops.aten.add.Tensor
    return keeping_no_ops(lambda node: node.target is add and node.meta["val"].is_floating_point())
