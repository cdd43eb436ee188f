"""Score the search for a suspect: python tools/score_suspects.py [NAME...]

It takes each listed silent bug of stage `inductor`, and each fault that is planted in Inductor. The right answers below
are model-labelled, from each one's cause. Where no part can be switched off, none is right and it counts as a miss.
"""

import statistics
import sys
import time
from dataclasses import replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from harness.core.names import Depth  # noqa: E402
from harness.core.settings import Flags, Job  # noqa: E402
from harness.known.bug import torchs_bugs  # noqa: E402
from harness.sandbox.sandbox import Limits, Sandbox  # noqa: E402
from harness.triage.lab import Lab  # noqa: E402
from harness.triage.suspects import find_the_suspect  # noqa: E402
from tests.faults import all_faults  # noqa: E402

RIGHT = {
    "joint_graph.remove_no_ops": "adding_zeros_keeps_the_sign no_op_returns_its_input",
    "joint_graph.constant_fold_uniform_value": "times_zero_drops_nan",
    "post_grad.remove_noop_ops": "clones_become_one clone_of_a_written_input",
    "post_grad.addmm": "addmm_subtracts_its_bias",
    "reinplace.reinplace_inplaceable_ops_core": "clone_of_a_written_input",
    "decomposition._softmax": "softmax_without_max",
    "decomposition.bernoulli": "bernoulli_float64",
    "decomposition.elu_backward": "elu_gradient_at_nan",
    "decomposition.embedding_dense_backward": "embedding_padding_ignored",
    "decomposition.lerp": "strided_operand_layout",
    "decomposition.mul": "bfloat16_product_is_truncated",
    "decomposition.native_dropout": "dropout_drops_too_few",
    "decomposition.native_dropout_backward": "dropout_backward_draws_again",
    "decomposition.neg": "neg_subtracts_from_zero",
    "decomposition.silu_backward": "silu_backward_is_sigmoid",
    "decomposition.softplus": "three_faults_at_once",
    "lowering.bernoulli": "bernoulli_in_other_order",
    "lowering.prims.inductor_lookup_seed": "draws_in_a_region_share_a_seed",
    "lowering.prims.inductor_seeds": "seed_fixed_at_compile_time",
    "lowering.remainder": "triton_modulo_takes_the_dividends_sign",
    "lowering.rsqrt": "rsqrt_is_too_large",
    "lowering.sum": "bfloat16_accumulator triton_sum_reads_past_the_mask",
    "lowering.tanh": "tanh_is_too_large",
    "lowering.var_mean": "var_mean_of_infinity",
    "graph.run_node": "view_output_layout unbacked_output_layout",
    "scheduler.dead_node_elimination": "unused_bernoulli_dropped",
    "scheduler.fuse_nodes": "cast_is_dropped foreach_reads_too_early maximum_not_found_again",
    "wrapper.can_reuse": "region_saves_its_result subgraph_returns_its_input",
    "cpp.decide_parallel_depth": "parallel_reduction_loses_a_thread",
}


def jobs_for(torch_version: str) -> dict[str, Job]:
    bugs = [each for each in torchs_bugs().values() if each.silent and each.stage == "inductor"]
    jobs = {each.name: each.job_for(each.cases[0]) for each in bugs if each.is_expected_in(torch_version)}
    for name, fault in all_faults().items():
        if not fault.is_in_the_pass and fault.depth == "inductor":
            witness = ROOT / "tests" / "faults" / "in_torch" / "witnesses" / f"{name}.py"
            jobs[name] = Job.from_file(witness, Flags(f"tests.faults:{name}", depth=Depth.INDUCTOR))
    return jobs


def main() -> None:
    right, seconds = 0, []
    with Sandbox(Limits.for_one_case()) as sandbox:
        jobs = jobs_for(sandbox.torch_version)
        for name in sys.argv[1:] or jobs:
            sandbox.restart()
            verdict = sandbox.examine_quickly(jobs[name])
            finding, started = next(each for each in verdict.findings if each.depth == Depth.INDUCTOR), time.monotonic()
            find_the_suspect(finding, replace(jobs[name], ways=verdict.ways), Lab.of(sandbox))
            seconds.append(time.monotonic() - started)
            right += (is_right := name in RIGHT.get(finding.suspect or "", "").split())
            print(f"{name:40} {seconds[-1]:3.0f} s  {finding.suspect}{'' if is_right else '  MISSED'}", flush=True)
    print(f"{right} of {len(seconds)} are right, in a median of {statistics.median(seconds):.0f} s")


if __name__ == "__main__":
    main()
