"""Properties that compare programs with each other, and so need no model of what is right."""

import random
from dataclasses import replace

import pytest
import torch

import harness
from harness.core.settings import Flags, Job
from harness.known.bug import torchs_bugs
from harness.program.edits import remarked
from harness.run import calls
from harness.run.case import loaded
from harness.run.compat.dynamo import reset_compiler
from harness.run.compiled.observe import Observer
from harness.run.same import first_difference
from suites.support import scaled, some_programs


def compiled_values(program, flags):
    with loaded(Job(program.source, replace(flags, depth="partition"))) as case:
        reset_compiler()
        observer = Observer(case)
        observer.prepare()
        return observer.runs["partition"].results[0].values(), sum(len(g.regions) for g in observer.recorder.graphs)


def test_marking_nothing_everything_or_a_part_gives_the_same_values(flags):
    features = ["reduction", "matmul", "views", "broadcast", "several", "keywords", "strided", "checkpoint"]
    plain_flags = Flags(entry="compile", partitioner="default")
    for program in some_programs(scaled(4), plain_flags, features=features, max_ops=12):
        coin = random.Random(program.source)
        choices = (lambda: False, lambda: True, lambda coin=coin: coin.random() < 0.5)
        (plain, none), (everything, some), (part, _) = (
            compiled_values(remarked(program, each), flags) for each in choices
        )
        assert (none, bool(some)) == (0, True)
        assert first_difference(plain, everything) is None and first_difference(plain, part) is None, program


CACHED = """
import torch
from torch.fx.traceback import annotate

def fn(x):
    with annotate({first}):
        a = torch.sin(x)
    with annotate({second}):
        return torch.exp(a)

def make_inputs():
    return (torch.randn(4, 4),)
"""


def ops_outside_regions(source):
    """Compile with torch's caches on and nothing watching the pass. Returns the ops that still run one by one."""
    from torch._dynamo.backends.common import aot_autograd
    from torch._functorch._aot_autograd.schemas import SerializableAOTDispatchCompiler
    from torch._inductor.output_code import RegionalOutputCode

    with (
        loaded(Job(source)) as case,
        torch._functorch.config.patch(force_autograd_cache=True, bundled_autograd_cache=True),
    ):
        reset_compiler()
        compiler = SerializableAOTDispatchCompiler(RegionalOutputCode, case.compiler)
        step = calls.calling(torch.compile(case.fn, backend=aot_autograd(fw_compiler=compiler)))
        calls.call(case, step, calls.Trial())
        with torch.profiler.profile() as profile:
            calls.call(case, step, calls.Trial())
    return {event.name.removeprefix("aten::") for event in profile.events()} & {"sin", "exp"}


@pytest.mark.slow
def test_programs_that_differ_only_in_marks_get_their_own_regions_from_the_caches(tmp_path, monkeypatch, tally):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    mark, counters = {"compile_with_inductor": 0}, torch._dynamo.utils.counters
    first, second = CACHED.format(first=mark, second={}), CACHED.format(first={}, second=mark)
    assert ops_outside_regions(first) == {"exp"}
    hits = counters["aot_autograd"]["autograd_cache_hit"]
    assert ops_outside_regions(first) == {"exp"}
    assert counters["aot_autograd"]["autograd_cache_hit"] > hits, "the cache is not in use, so this shows nothing"
    entry = torchs_bugs()["cache_ignores_marks"]
    if entry.is_expected_in(torch.__version__):
        assert ops_outside_regions(second) == {"exp"}, f"If torch has fixed this, run `known --fixed {entry.name}`."
        with harness.antidote(entry.name):
            assert [ops_outside_regions(each) for each in (first, second)] == [{"exp"}, {"sin"}]
        tally[f"known {entry.name}"] += 1
        pytest.xfail(entry.symptom)
    assert ops_outside_regions(second) == {"sin"}
