"""What a repro must do in order to run a case as the harness did."""

import torch
from torch.utils._pytree import tree_leaves

from harness.core.recipe import Recipe, reference_to
from harness.repro.backports import backporting_backward_tracing
from harness.repro.interpreter import interpreting_triton
from harness.repro.numpy_draws import numpy_drawing_from_torch
from harness.repro.subclasses import parts_of
from harness.repro.training import flex_backward_on_a_cpu
from harness.repro.trees import leaves_of, tensors_in
from harness.run import calls
from harness.run.case import SingleInput
from harness.run.compat import TRACES_A_BACKWARD
from harness.run.compat.control_flow import FLEX_BACKWARD
from harness.run.compat.tensors import version_of
from harness.run.eager.runs import EagerRuns
from harness.run.same import identical
from harness.run.state.discovery import is_own


def recipe_of(eager: EagerRuns) -> Recipe:
    """It costs one more eager run, so it is asked for only where there is a finding."""
    case, first = eager.case, eager.calls[0].result
    with case.environment(), eager.eagerly(watched=False), case.state.borrowed():
        args, kwargs = calls.draw_inputs(case, calls.Trial())
        versions = {each: version_of(each) for each in tensors_in([args, kwargs]) if not each.is_leaf}
        values = [tuple(args), case.fn(*args, **kwargs)]
        writes_a_computed_input = any(version_of(each) != version for each, version in versions.items())
    initial = {f"{name} afterwards": tensor for name, tensor in case.state.tensors().items()}
    state = "own" if is_own(case.fn, case.state) else "observed"
    contexts = {
        flex_backward_on_a_cpu: FLEX_BACKWARD in eager.control_flow,
        backporting_backward_tracing: case.entry.whole_step and not TRACES_A_BACKWARD,
        numpy_drawing_from_torch: case.traces_numpys_draws,
        interpreting_triton: case.settings.interprets_kernels,
    }
    return Recipe(
        entry=reference_to(case.entry.compile),
        whole_step=case.entry.whole_step,
        around_pass=reference_to(case.entry.around_pass),
        while_uncompiled=reference_to(case.entry.while_uncompiled),
        replacing_inductor=reference_to(case.target.replacing_inductor),
        training=case.takes_a_backward and bool(first.gradients if case.entry.whole_step else first.differentiable),
        single_input=isinstance(case.make_inputs()[0] if case.shortened else args, SingleInput),
        plain_values=list(map(id, tree_leaves(values))) == list(map(id, leaves_of(values))),
        state=state if initial else "none",
        writes_state=any(not identical(initial[name], first.written[name]) for name in initial.keys() & first.written),
        grown_seed=next((each.trial.seed for each in eager.calls if each.trial.grow), None),
        manners=[each.trial.manner for each in eager.calls],
        threads=case.threads,
        writes_a_computed_input=writes_a_computed_input and not case.entry.whole_step,
        usual_threads=torch.get_num_threads(),
        shortened=case.shortened,
        own_backward=case.state.own_backward,
        has_optimizer=case.state.has_optimizer,
        has_wrappers=any(parts_of(each)[0] is not each for each in tensors_in([values, initial])),
        annotates_a_graph=bool(case.graph) and not case.entry.whole_step,
        contexts=[reference_to(context) for context, needed in contexts.items() if needed],
    )
