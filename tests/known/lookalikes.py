"""Faults that have the symptom of a known finding, and another cause.

They are planted where the harness runs a graph or a region, so that each can show at any depth and on any case.
"""

import builtins
from unittest import mock

import torch
from torch._functorch import partitioners
from torch.utils._pytree import tree_map_only
from torch.utils.checkpoint import CheckpointPolicy

from harness.core.names import Depth
from harness.examine import examine
from harness.run.compiled import graphs, observe
from harness.run.compiled.pass_run import PassRun
from harness.run.compiled.recorder import Recorder
from harness.run.compiled.steps import compiled_step

KEY = "compile_with_inductor"


def _around_each_call(depth, change):
    """`change` gets the case, the call, and the step that it must run."""

    def faulty(case, compiler_for, *args):
        step, recorder = compiled_step(case, compiler_for, *args), compiler_for.__self__
        return lambda call: change(case, call, step) if recorder.depth >= depth else step(call)

    return mock.patch.object(observe, "compiled_step", faulty)


def _each_float(change):
    def faulty(case, call, step):
        results = step(call)
        for tensor in case.state.tensors().values():
            tensor.detach().add_(1)
        return tree_map_only(torch.Tensor, lambda t: change(t) if t.is_floating_point() else t, results)

    return faulty


def _zeros_for_none(case, call, step):
    outputs, gradients = step(call)
    zeros = {name: torch.zeros_like(leaf) for name, leaf in call.leaves.items() if gradients[name] is None}
    return outputs, {**gradients, **zeros}


def _none_for_gradients(case, call, step):
    outputs, gradients = step(call)
    return outputs, dict.fromkeys(gradients)


def _drawing(case, call, step):
    results = step(call)
    torch.rand(3)
    return results


def _aliasing(case, call, step):
    outputs, gradients = step(call)
    name = next(name for name, each in outputs.items() if torch.is_tensor(each))
    outputs[name] = call.inputs[0][0].as_strided(outputs[name].shape, outputs[name].stride())
    return outputs, gradients


def _raising(finding):
    name, _, text = finding.seen.partition(": ")
    error = getattr(builtins, name, None) or type(name, (Exception,), {})

    def fail(*args):
        raise error(text)

    compiling = finding.kind == "compiling raises"
    return _inside_the_pass(fail, finding.depth) if compiling else _around_each_call(finding.depth, fail)


def _inside_the_pass(edit, depth):
    run_pass = PassRun.run

    def faulty(run, compiler, *args):
        def faulty_pass(gm, example_inputs):
            if run.case.settings.depth >= depth:
                edit(gm)
            return compiler(gm, example_inputs)

        return run_pass(run, faulty_pass, *args)

    return mock.patch.object(PassRun, "run", faulty)


def _remark(gm, value):
    for _, body in graphs.bodies(gm):
        for node in body.graph.nodes:
            custom = {key: each for key, each in node.meta.get("custom", {}).items() if key == "nested_region_config"}
            node.meta["custom"] = {**custom, KEY: value} if value else custom


def _before_the_pass(value):
    record = graphs.record

    def faulty(gm, *args):
        _remark(gm, value)
        return record(gm, *args)

    return mock.patch.object(graphs, "record", faulty)


def _other_configs(gm):
    _remark(gm, {"inductor_configs": {"emulate_precision_casts": False, "max_fusion_size": 3}})


def _nesting():
    def faulty(recorder, watched, args, run_region=Recorder.run_region):
        recorder.graphs[watched.place[0]].regions[watched.place[1]].nested = True
        return run_region(recorder, watched, args)

    return mock.patch.object(Recorder, "run_region", faulty)


def _losing_nested_options():
    def faulty(run, *args, run_pass=PassRun.run):
        compiled = run_pass(run, *args)
        for region in run.graph.regions:
            region.nested_configs = dict.fromkeys(region.nested_configs, "lost")
            region.nested_lowered_with = {name: ["lost"] for name in region.nested_lowered_with}
        return compiled

    return mock.patch.object(PassRun, "run", faulty)


def _taking_a_workspace():
    def faulty(recorder, watched, args, run_region=Recorder.run_region):
        torch.zeros(1 << 22)
        return run_region(recorder, watched, args)

    return mock.patch.object(Recorder, "run_region", faulty)


def _saving_everything():
    cleanup = partitioners.cleanup_recompute_tags

    def faulty(joint, *args, **kwargs):
        for node in joint.graph.nodes:
            if "recompute" in node.meta:
                node.meta["recompute"] = CheckpointPolicy.MUST_SAVE
        return cleanup(joint, *args, **kwargs)

    return mock.patch.object(partitioners, "cleanup_recompute_tags", faulty)


def fault_like(finding):
    if finding.check == "saved":
        return _saving_everything()
    if finding.kind == "options":
        return _losing_nested_options()
    if finding.kind == "peak":
        return _taking_a_workspace()
    if finding.raised:
        return _raising(finding)
    if finding.check == "marks" or finding.kind == "nothing compiled":
        return _before_the_pass({"inductor_region": "other"} if finding.expected == "no marks" else None)
    changes = {
        "number": _each_float(lambda t: t + 0.5),
        "not finite": _each_float(lambda t: t + torch.inf if t.isfinite().all() else t.nan_to_num(0)),
        "sign of zero": _each_float(lambda t: t.masked_fill(t == 0, -0.0)),
        "none": _none_for_gradients if finding.seen == "None" else _zeros_for_none,
        "random state": _drawing,
        "aliasing": _aliasing,
        "strides": _each_float(lambda t: t.repeat_interleave(2, -1)[..., ::2] if t.dim() else t),
    }
    if finding.kind in changes:
        return _around_each_call(finding.depth, changes[finding.kind])
    return _nesting() if finding.kind == "nested" else _inside_the_pass(_other_configs, Depth.PARTITION)


def examine_under_a_fault_like(finding, job):
    """In a worker."""
    with fault_like(finding):
        yield examine(job)
