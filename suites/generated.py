"""Running the programs that Hypothesis draws for a property.

Each example is one program. Kernels are built a batch at a time, so the programs are first drawn ahead from the same
seed. Hypothesis does not shrink them: our own shrinker needs far fewer compiles.
"""

import functools
import hashlib
import itertools
import random
from dataclasses import dataclass, field, replace

from hypothesis import Phase, event, given, seed, settings
from hypothesis import strategies as st
from hypothesis.database import DirectoryBasedExampleDatabase

import harness
from harness.api import shared_sandbox
from harness.campaign.investigate import Investigation
from harness.campaign.pool import run_batch
from harness.core.campaigns import Group
from harness.core.files import write_file
from harness.core.settings import Flags, Job
from harness.generate.tour import tour
from harness.known import lists
from harness.program.features import features_of
from harness.report.terminal import command_for, finding_text
from harness.triage.groups import symptom_of
from harness.triage.hunt import Hunt, combinations_to_avoid, hunt_behind
from suites.support import ROOT, is_excused, scaled

DATABASE = ROOT / ".hypothesis" / "examples"
BATCH = 16


@dataclass
class CommandLine:
    flags: Flags = field(default_factory=Flags)
    seed: object = None  # --hypothesis-seed


COMMAND_LINE = CommandLine()  # which conftest.py fills in


def for_programs(count, depth="partition", *, cured=False, ways=(), edit=None, **options):
    """Makes a property of `test(checked)`. It also fails on a new finding of any rule that the test does not ask about.

    `options` are those of `harness.programs`. The command line's flags override them, and `compiler`. With `cured`, the
    antidotes are on, so that bugs behind the known ones can show. `ways` are further ways of calling each program.
    """
    named = {key: options.pop(key) for key in ("entry", "partitioner", "compiler") if key in options}
    flags = _unless_overridden(depth=depth, **named)

    def decorate(test):
        runner = Runner(test.__name__, scaled(count), flags, cured, ways, edit, options)

        def holds(tally, program):
            if not (checked := runner.checked(program, tally)):
                return event("discarded")
            for feature in features_of(program):
                event(f"feature {feature}")
            test(checked)
            checked.holds()

        holds.__name__, holds.__doc__, holds.__module__ = test.__name__, test.__doc__, test.__module__
        return runner.drawing_for(holds, DirectoryBasedExampleDatabase(DATABASE))

    return decorate


def _unless_overridden(**flags):
    return Flags(**{**flags, **COMMAND_LINE.flags.given()})


class Runner:
    def __init__(self, name, count, flags, cured, ways, edit, options):
        self.name, self.count, self.flags = name, count, flags
        self.cured, self.ways, self.edit, self.options = cured, ways, edit, options
        self._outcomes = {}
        self._discarded = 0

    def drawing_for(self, test, database):
        """Seeded, unless the profile says otherwise. Unlike `derandomize`, that leaves the database in use."""
        test = seed(self._seed)(given(program=st.deferred(lambda: self._programs()))(test))
        phases = [Phase.reuse, Phase.generate]
        options = {"database": database, "derandomize": False, "report_multiple_bugs": False}
        return settings(max_examples=self.count, phases=phases, **options)(test)

    @functools.cached_property
    def _seed(self):
        if COMMAND_LINE.seed is None and not settings.default.derandomize:
            COMMAND_LINE.seed = random.SystemRandom().randrange(10**9)
        return f"{COMMAND_LINE.seed}/{self.name}"

    @functools.cached_property
    def _hunt(self):
        sandbox = shared_sandbox(self.flags.device)
        if self.cured:
            return hunt_behind(sandbox, lists.builtin(), self.flags)
        return Hunt(avoid=combinations_to_avoid(lists.builtin(), sandbox.torch_version))

    def _programs(self):
        options = {**self.options, "avoid": [*self.options.get("avoid", ()), *self._hunt.avoid]}
        given = {name: self.flags.given().get(name) for name in ("entry", "partitioner")}
        programs = harness.programs(**given, marking=self.flags.given().get("marking", "annotate"), **options)
        return programs.map(self.edit) if self.edit else programs

    @functools.cached_property
    def _ahead(self):
        drawn = []
        self.drawing_for(lambda program: drawn.append(program), database=None)()
        return drawn

    def job_of(self, program):
        return Job(program.source, self.flags, ways=self.ways, antidotes=self._hunt.antidotes)

    def checked(self, program, tally):
        if program.source not in self._outcomes:
            self._run_a_batch_from(program, tally)
        outcome = self._outcomes[program.source]
        if isinstance(outcome, harness.UsageError):
            assert "harness itself" not in str(outcome), f"{program}\n{outcome}"
            assert self._discarded <= 0.1 * self.count + 1, f"too many programs were invalid, such as: {outcome}"
            return None
        return outcome

    def _run_a_batch_from(self, program, tally):
        """One that the database gives back is not among those ahead, and runs by itself."""
        later = itertools.dropwhile(lambda each: each.source != program.source, self._ahead)
        waiting = {each.source: each for each in (program, *later) if each.source not in self._outcomes}
        batch = list(waiting.values())[:BATCH]
        jobs = list(map(self.job_of, batch))
        tally.update(f"note {note}" for note in self._hunt.notes)
        outcomes = run_batch(shared_sandbox(self.flags.device), jobs, lists.everything(ROOT))
        for each, job, outcome in zip(batch, jobs, outcomes):
            if isinstance(outcome, harness.UsageError):
                self._outcomes[each.source] = outcome
                self._discarded += 1
                tally["discarded"] += 1
            else:
                self._outcomes[each.source] = Checked(each, job, outcome)
                _count(self._outcomes[each.source], tally)


class ListRunner(Runner):
    """For programs that are not drawn."""

    def __init__(self, name, programs, **flags):
        super().__init__(name, 10, _unless_overridden(depth="inductor", **flags), True, (), None, {})
        self._ahead = programs

    @staticmethod
    def through_the_table_of_ops():
        runner = ListRunner("tour", [], entry="compile")
        runner._ahead = tour(runner._seed, runner.flags)
        return runner

    def all_checked(self, tally):
        return (self.checked(program, tally) for program in self._ahead)


@dataclass
class Checked:
    """A program, and what the harness made of it."""

    program: harness.Program
    job: Job
    verdict: object
    _failure: str = ""

    def holds(self, *rules):
        """These rules, or all. A known finding does not count."""
        __tracebackhide__ = True
        for finding in self.verdict.findings:
            if not is_excused(finding) and (finding.check in rules or not rules):
                self._failure = self._failure or self._shrunk(finding)
                if self._failure:
                    raise AssertionError(self._failure)

    def _shrunk(self, finding):
        program, job = self.program, self.job
        group = Group("", symptom_of(finding), [], finding, self.verdict, job.source, len(program.steps()), 0, 0)
        Investigation(group, program, job, shared_sandbox(job.flags.device), lists.everything(ROOT)).run()
        if group.finding.known:  # which the antidotes have shown only on the smaller program
            finding.known = group.finding.known
            return ""
        digest = hashlib.sha256(group.source.encode()).hexdigest()[:8]
        path = ROOT / "harness-out" / "failures" / f"{finding.check}_{digest}.py"
        if not path.exists():
            write_file(path, group.source)
        again = command_for(str(path), replace(job.flags, depth=group.verdict.settings.depth))
        return "\n".join(["", group.source, finding_text(group.finding), *group.notes, f"again: {again}"])


def _count(checked, tally):
    verdict, through_inductor = checked.verdict, checked.job.flags.depth == "inductor"
    tally.update(f"feature {name}" for name in features_of(checked.program))
    tally.update({f"known {each.known}" for each in verdict.findings if is_excused(each, tally) and each.known})
    tally.update({f"marks {key}": count for key, count in verdict.coverage["marks"].items()})
    tally.update(programs=1, regions=verdict.count(), inductor=through_inductor)
    tally["inductor backward"] += through_inductor and verdict.count("backward", "step") > 0
