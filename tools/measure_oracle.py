"""How many wrong numbers does the oracle catch, and how often does it cry wolf? python tools/measure_oracle.py

One op of a traced step is spoilt. That counts if some result's largest error against float64 is then over ten times
eager's own. With --unspoilt the same steps go through Inductor as they are, and each false alarm is printed.
"""

import argparse
import copy
import gc
import itertools
import random
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness.campaign import plan
from harness.campaign.pool import run_batch
from harness.checks import rules
from harness.core.findings import Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import Flags, Job
from harness.known import lists
from harness.report.terminal import finding_text
from harness.run.case import loaded
from harness.run.compiled.observe import Observer
from harness.run.observation import Observation, Run
from harness.run.trials import Trial
from harness.sandbox.sandbox import Sandbox
from tools.spoiling import spoils, subjects

DTYPES = ("float32", "bfloat16", "float16")
ABOUT_NUMBERS = ("values", "gradients", "effects", "repeat", "random")
SHARE_OF_MODELS = 0.12
SPOILS_OF_A_PROGRAM = 2
TRIES = 4  # for each spoil that counts


@dataclass(frozen=True)
class Outcome:
    spoil: spoils.Spoil
    caught: bool
    detail: str


class Switch:
    """A compiler whose result runs whichever interpreter of the graph was chosen last."""

    def __call__(self, gm: GraphModule, example_inputs: Any) -> Any:
        self.gm = GraphModule(gm, copy.deepcopy(gm.graph))
        self.interpreter = torch.fx.Interpreter(self.gm)
        return lambda *inputs: self.interpreter.run(*inputs)


def outcomes_of(source: str, wanted: int, draw: random.Random) -> Iterator[Outcome]:
    switch = Switch()
    with loaded(Job(source, Flags(depth="partition"))) as case:
        observer = Observer(replace(case, compiler=switch))
        observer.prepare()
        observed = replace(observer.finish(), exact=False)
        if any(run.failure for run in observed.runs.values()):
            return
        switch.interpreter = spoils.InFloat64(switch.gm)
        exact, eager = observed.call(Depth.PARTITION, Trial()), observed.eager[0].result
        names = [*eager.outputs, *eager.gradients]
        usual = {name: spoils.largest_error(eager.value(name), exact.value(name)) for name in names}
        for _ in range(TRIES * wanted):
            if not wanted or not (spoil := spoils.choose_spoil(switch.gm, draw.choice(spoils.KINDS), draw)):
                continue
            switch.interpreter = spoils.Spoilt(switch.gm, spoil)
            try:
                result = observed.call(Depth.PARTITION, Trial())
            except (RuntimeError, IndexError):  # such as an index that is now out of range
                continue
            errors = {name: spoils.largest_error(result.value(name), exact.value(name)) for name in names}
            if wrong := [name for name in names if errors[name] > 10 * usual[name]]:
                wanted -= 1
                detail = ", ".join(f"{name} by {errors[name]:.2g} for {usual[name]:.2g}" for name in wrong[:3])
                runs = {Depth.TRACE: observed.traced, Depth.PARTITION: Run([result])}
                yield Outcome(spoil, is_caught(replace(observed, runs=runs)), detail)


def is_caught(observed: Observation) -> bool:
    outcomes = (each for rule in rules() if rule.name in ("values", "gradients") for each in rule.apply(observed))
    return any(isinstance(each, Finding) and each.depth == Depth.PARTITION for each in outcomes)


def measure(dtype: str, count: int, seed: int, misses: Path | None) -> Counter[str]:
    for_a_model = round(count * SHARE_OF_MODELS / len(subjects.MODELS))
    models = [(subjects.model_source(name, dtype), for_a_model) for name in subjects.MODELS if for_a_model]
    programs = ((source, SPOILS_OF_A_PROGRAM) for source in subjects.program_sources(seed, dtype))
    tally: Counter[str] = Counter()
    for number, (source, wanted) in enumerate(itertools.chain(models, programs)):
        for outcome in outcomes_of(source, min(wanted, count - tally["spoilt"]), random.Random(f"{seed}/{number}")):
            tally.update({"spoilt": 1, "caught": outcome.caught, f"missed {outcome.spoil.kind}": not outcome.caught})
            if misses and not outcome.caught:
                misses.mkdir(parents=True, exist_ok=True)
                path = misses / f"{dtype}_{number}_{outcome.spoil.node.name}.py"
                path.write_text(f"# Missed: {outcome.spoil}. It moves {outcome.detail}.\n{source}")
        if tally["spoilt"] >= count:
            break
    return +tally


def false_alarms(dtype: str, count: int, seed: int) -> Counter[str]:
    models = [subjects.model_source(name, dtype) for name in subjects.MODELS]
    sources = list(itertools.islice(itertools.chain(models, subjects.program_sources(seed, dtype)), count))
    tally: Counter[str] = Counter()
    with Sandbox() as sandbox:
        pending = [Job(source, Flags(depth="inductor"), ways=()) for source in sources]
        while pending:
            for verdict in run_batch(sandbox, pending[: plan.BATCH], lists.builtin()):
                job = pending.pop(0)
                if isinstance(verdict, Verdict):
                    alarms = [each for each in verdict.findings if each.check in ABOUT_NUMBERS and not each.known]
                    tally.update(unspoilt=1, alarms=bool(alarms), undecided=bool(verdict.undecided))
                    if alarms:
                        print(job.source, finding_text(alarms[0]), sep="\n", file=sys.stderr)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dtypes", nargs="*", default=DTYPES)
    parser.add_argument("--programs", type=int, default=1000, help="for each dtype")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--unspoilt", action="store_true")
    parser.add_argument("--misses", type=Path, help="a folder for the programs whose spoil was missed")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    gc.freeze()  # or each collection would walk all of torch
    for dtype in arguments.dtypes:
        if arguments.unspoilt:
            tally = false_alarms(dtype, arguments.programs, arguments.seed)
        else:
            tally = measure(dtype, arguments.programs, arguments.seed, arguments.misses)
        print(f"{dtype}: {', '.join(f'{count} {name}' for name, count in tally.items())}", flush=True)


if __name__ == "__main__":
    main()
