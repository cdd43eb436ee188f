"""Generated programs in the suite. Hypothesis draws a seed for each batch, and the rest is `fuzz`'s own path."""

import math
from dataclasses import dataclass, replace

from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis.database import DirectoryBasedExampleDatabase

from harness.api import shared_sandbox
from harness.campaign import plan
from harness.campaign.investigate import Investigation
from harness.campaign.pool import run_batch
from harness.core.campaigns import Group
from harness.core.errors import UsageError
from harness.core.files import write_file
from harness.program.features import features_of
from harness.report.terminal import command_for, finding_text
from harness.triage import known
from harness.triage.groups import symptom_of
from suites.support import ROOT, scaled

# Made of coin tosses, because Hypothesis mixes the project's own constants into integers, and those keep changing.
SEEDS = st.tuples(*[st.booleans()] * 24).filter(any).map(lambda bits: int("".join(map(str, map(int, bits))), 2))
SAVED = ROOT / ".hypothesis" / "batches"


def for_each_seed(name, count, given_seed, test, saved=SAVED):
    """A seed that fails is saved, and is the first to be tried next time."""
    run = given(SEEDS)(test)
    if given_seed is not None or settings.default.derandomize:
        run = seed(f"{given_seed}/{name}")(run)
    database = DirectoryBasedExampleDatabase(saved / name)
    phases = [Phase.reuse, Phase.generate]
    settings(max_examples=count, phases=phases, derandomize=False, database=database, report_multiple_bugs=False)(run)()


@dataclass
class Generated:
    name: str
    given_seed: object  # --hypothesis-seed
    flags: object
    tally: object

    def check(self, count, flags, test=lambda program, verdict: None, avoid=(), **options):
        """Call `test` on about `count` programs, scaled. A finding that is not known is shrunk, and fails."""
        count = scaled(count)
        batches = math.ceil(count / (2 * plan.BATCH))
        size = math.ceil(count / batches)
        discarded_before = self.tally["discarded"]

        def check_batches(batch_seed):
            for batch in plan.batches(f"{self.name}/{batch_seed}", flags, list(avoid), stop=size, **options):
                for program, verdict in self._verdicts(batch):
                    test(program, verdict)

        for_each_seed(self.name, batches, self.given_seed, check_batches)
        assert self.tally["discarded"] - discarded_before <= 0.1 * count + 1, "too many programs were invalid"

    def _verdicts(self, batch):
        sandbox, entries = shared_sandbox(self.flags.device), known.everything(ROOT)
        pending = list(batch)
        while pending:  # a batch comes back early when its worker hangs
            for verdict in run_batch(sandbox, plan.jobs_of(pending), entries):
                planned = pending.pop(0)
                if isinstance(verdict, UsageError):
                    assert "harness itself" not in str(verdict), f"{planned.program}\n{verdict}"
                    self.tally["discarded"] += 1
                    continue
                for finding in verdict.findings:
                    if not finding.known:
                        raise AssertionError(_shrunk_failure(planned, verdict, finding, sandbox, entries))
                self._count(planned, verdict)
                yield planned.program, verdict

    def _count(self, planned, verdict):
        through_inductor = planned.job.flags.depth == "inductor"
        self.tally.update(f"feature {name}" for name in features_of(planned.program))
        self.tally.update({f"known {each.known}" for each in verdict.findings})
        self.tally.update({f"marks {key}": count for key, count in verdict.coverage["marks"].items()})
        self.tally.update(programs=1, regions=verdict.count(), inductor=through_inductor)
        self.tally["inductor backward"] += through_inductor and verdict.count("backward", "step") > 0


def _shrunk_failure(planned, verdict, finding, sandbox, entries):
    program, job = planned.program, planned.job
    group = Group("", symptom_of(finding), [], finding, verdict, job.source, len(program.steps()), 0, 0)
    Investigation(group, program, job, sandbox, entries).run()
    path = ROOT / "harness-out" / "failures" / f"{finding.check}_{abs(hash(group.source)):x}.py"
    write_file(path, group.source)
    again = command_for(str(path), replace(job.flags, depth=group.verdict.settings.depth))
    return "\n".join(["", group.source, finding_text(group.finding), *group.notes, f"again: {again}"])
