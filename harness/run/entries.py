"""The four ways in which users reach a pass. Each turns a case into a Step."""

from collections.abc import Callable
from typing import Any

import torch

from harness.run import torch_api, trees
from harness.run.calls import Call, Leaves, Step, calling, differentiable, with_autograd
from harness.run.case import Case, Inputs
from harness.run.recorder import Recorder
from harness.settings import TRACER_ONLY


def through_compile(case: Case, recorder: Recorder, eager_outputs: Leaves) -> Step:
    def tracer_only(gm: torch.fx.GraphModule, example_inputs: Any) -> Callable[..., Any]:
        run = recorder.compiler("forward")(gm, example_inputs)
        return torch.compiler.disable(lambda *arguments: run(list(arguments)))

    backend: Any = tracer_only
    if case.settings.depth != TRACER_ONLY:
        backend = torch_api.aot_autograd(**_compilers(case, recorder))
    return calling(torch.compile(case.fn, backend=backend, dynamic=case.settings.dynamic))


def _compilers(case: Case, recorder: Recorder) -> dict[str, Any]:
    return {
        "fw_compiler": recorder.compiler("forward"),
        "bw_compiler": recorder.compiler("backward"),
        "partition_fn": case.partitioner,
    }


class _Flat(torch.nn.Module):
    """The case as a module from tensors to tensors."""

    def __init__(self, case: Case, inputs: Inputs) -> None:
        super().__init__()
        self.owned = torch.nn.ModuleList(case.state.modules.values())
        self.call = [case.fn]  # in a list, so that a module is not registered twice
        self.inputs = inputs

    def forward(self, *tensors: torch.Tensor) -> Leaves:
        args, kwargs = trees.with_tensors(self.inputs, list(tensors))
        return dict(trees.walk(self.call[0](*args, **kwargs), "output"))


def through_make_fx(case: Case, recorder: Recorder, eager_outputs: Leaves) -> Step:
    """`eager_outputs` gives the cotangents' shapes, which are needed before the step is traced."""
    compiled: list[Any] = []
    traced_outputs: Leaves = {}
    with_backward = case.settings.depth != TRACER_ONLY

    def step(call: Call) -> tuple[Leaves, Leaves]:
        flat = _Flat(case, call.inputs)
        state = {**dict(flat.named_parameters()), **dict(flat.named_buffers())}
        given = [*state.values(), *trees.tensors(call.inputs).values()]
        cotangents = call.cotangents(eager_outputs) if with_backward and call.leaves else {}
        position = {id(tensor): at for at, tensor in enumerate(given)}

        def whole_step(*arguments: torch.Tensor) -> list[Any]:
            with torch_api.reparametrize(flat, dict(zip(state, arguments)), tie_weights=True):
                outputs = flat(*arguments[len(state) : len(given)])
                weights = dict(zip(cotangents, arguments[len(given) :]))
                roots = {name: each for name, each in differentiable(outputs).items() if name in weights}
                leaves = [arguments[position[id(x)]] if id(x) in position else x for x in call.leaves.values()]
                gradients: Any = [None] * len(leaves)
                if roots:
                    used = [weights[name] for name in roots]
                    gradients = torch.autograd.grad(list(roots.values()), leaves, used, allow_unused=True)
            traced_outputs.update(outputs)
            return [*(each for each in outputs.values() if _is_traced(each)), *gradients]

        arguments = [*given, *cotangents.values()]
        if not compiled:
            gm, context = torch_api.trace_step(whole_step, arguments, case.settings.dynamic)
            examples = [node.meta.get("val") for node in gm.graph.find_nodes(op="placeholder")]
            with context:
                compiled.append(recorder.compiler("step" if cotangents else "forward")(gm, examples))
        with torch.no_grad():
            results = list(compiled[0](arguments))
        outputs = {name: results.pop(0) if _is_traced(each) else each for name, each in traced_outputs.items()}
        return outputs, dict(zip(call.leaves, results))

    return step


def _is_traced(leaf: Any) -> bool:
    return isinstance(leaf, torch.Tensor | torch.SymInt | torch.SymFloat | torch.SymBool)


class _Exported(torch.nn.Module):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self.fn = case.fn

    def forward(self, args: Any, kwargs: Any) -> Any:
        return self.fn(*args, **kwargs)


def through_export(case: Case, recorder: Recorder, eager_outputs: Leaves) -> Step:
    compiled: list[Any] = []

    def forward(inputs: Inputs) -> Leaves:
        if not compiled:
            with torch.random.fork_rng(devices=[]), case.state.borrowed():
                gm = torch_api.capture_for_export(_Exported(case), list(inputs))
                if case.settings.depth != TRACER_ONLY:
                    gm = torch_api.compile_exported(gm, list(inputs), **_compilers(case, recorder))
                else:
                    run = recorder.compiler("forward")(gm, [])
                    gm = torch_api.with_flat_graph(gm, run)
            compiled.append(gm)
        return dict(trees.walk(compiled[0](*inputs), "output"))

    return with_autograd(forward)


# `reload` differs from `compile` only in what the recorder does with the pass's result.
ENTRIES = {
    "compile": through_compile,
    "make_fx": through_make_fx,
    "export": through_export,
    "reload": through_compile,
}
