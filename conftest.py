"""Profiles, options and the closing summary of the project's own suites."""

import gc
import os
import textwrap
from collections import Counter

import hypothesis.core
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

pytest_plugins = ["pytester"]

# max_examples scales every generated test. Only the long run draws new programs each time, unless a seed is given.
_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=10, derandomize=True, **_COMMON)
settings.register_profile("standard", max_examples=100, derandomize=True, **_COMMON)
settings.register_profile("long", max_examples=1000, derandomize=False, **_COMMON)
settings.load_profile("standard")

# Each xdist worker has a core, so Inductor needs no pool of its own.
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

_totals = Counter()


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the long tests of campaigns, packaging and docs")
    parser.addoption("--nightly", action="store_true", help="also run the tests that do not fit into CI's time")
    parser.addoption("--pretrained", action="store_true", help="also check distilgpt2, which is downloaded")


def pytest_configure(config):
    from harness.plugin import flags_of
    from suites.generated import COMMAND_LINE

    COMMAND_LINE.flags, COMMAND_LINE.seed = flags_of(config), config.getoption("hypothesis_seed", None)


def pytest_ignore_collect(collection_path, config):
    """Their tests are all slow, and so is importing transformers."""
    is_slow = collection_path.parent.name == "suites" and collection_path.name in ("models", "stacks")
    return (is_slow and not any(map(config.getoption, ("slow", "nightly", "pretrained")))) or None


def pytest_collection_modifyitems(config, items):
    chosen = {marker: config.getoption(marker) for marker in ("slow", "nightly", "pretrained")}
    left_out = [item for item in items if any(item.get_closest_marker(m) and not on for m, on in chosen.items())]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish():
    gc.freeze()  # or each collection, of which Dynamo makes many, would walk all of torch


@pytest.fixture
def flags(request):
    from harness.plugin import flags_of

    return flags_of(request.config)


@pytest.fixture
def tally(request):
    """Counts for the summary. They travel in the test's report, so they survive xdist."""
    counts = Counter()
    yield counts
    request.node.user_properties.append(("tally", dict(counts)))


@pytest.fixture(autouse=True)
def drawing_by_the_seed_alone(monkeypatch, request):
    """Hypothesis would mix in the constants of whichever modules are loaded, and drop its database for a given seed."""
    monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)
    if "tally" in request.fixturenames:  # `for_programs` applies that seed itself
        monkeypatch.setattr(hypothesis.core, "global_force_seed", None)


@pytest.fixture(autouse=True)
def seeded_inputs():
    import torch

    torch.default_generator.manual_seed(0)


def pytest_runtest_logreport(report):
    if report.when == "teardown":
        _totals.update(dict(report.user_properties).get("tally", {}))


def pytest_terminal_summary(terminalreporter):
    if not _totals:
        return

    def listed(prefix):
        return {key.removeprefix(prefix): count for key, count in sorted(_totals.items()) if key.startswith(prefix)}

    features, known = listed("feature "), listed("known ")
    terminalreporter.section("regional-harness")
    for line in (
        f"{_totals['programs']} generated programs checked ({_totals['inductor']} through Inductor, "
        f"{_totals['inductor backward']} of them forward and backward; {_totals['discarded']} discarded), "
        f"{_totals['regions']} regions compiled",
        f"{_totals['small graphs']} small graphs checked",
        f"marks judged for {_totals['marks judged']} of their {_totals['marks total']} ops",
        f"{len(features)} features reached: {', '.join(features)}",
        f"{len(known)} known findings seen: {', '.join(f'{name} ({count})' for name, count in known.items())}",
        *listed("note "),
    ):
        terminalreporter.line(textwrap.fill(line, 110, subsequent_indent="    "))
