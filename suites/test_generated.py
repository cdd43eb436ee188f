"""Generated programs hold every rule, under torch's pass and under ours."""

from dataclasses import replace

import pytest

from harness.api import shared_sandbox
from harness.campaign.plan import Hunt
from harness.triage import known
from suites.support import REFERENCE

# Pass, depth, shards, programs in each, and what the generator is asked for.
TRAINING = {"avoid": [["inference"], ["no_grad"], ["detach"]], "max_ops": 12}
RUNS = [
    ("torch", "inductor", 2, 12, TRAINING),
    ("reference", "inductor", 1, 12, TRAINING),
    ("torch", "partition", 2, 48, {"max_ops": 24}),
    ("torch", "partition", 2, 48, {"entry": "make_fx"}),
    ("reference", "partition", 1, 48, {"max_ops": 24}),
    ("reference", "partition", 1, 48, {"entry": "make_fx"}),
]
SHARDS = {
    f"{which}-{depth}-{options.get('entry', 'any')}-{shard}": (which, depth, count, options)
    for which, depth, shards, count, options in RUNS
    for shard in range(shards)
}


@pytest.mark.parametrize("shard", SHARDS)
def test_generated_programs(shard, flags, generated):
    which, depth, count, options = SHARDS[shard]
    options = dict(options)
    compiler = flags.compiler or (REFERENCE if which == "reference" else None)
    entry = options.pop("entry", None)
    flags = replace(flags, compiler=compiler, depth=flags.depth or depth, entry=flags.entry or entry)
    version, unwanted = shared_sandbox(flags.device).torch_version, options.pop("avoid", [])
    avoid = [*unwanted, *known.combinations_to_avoid(known.builtin(), version)]
    if not shard.endswith("-0"):  # the first shard of each run is on unmodified torch
        hunt = Hunt.behind(known.builtin(), version)
        options["hunt"] = replace(hunt, avoid=[*unwanted, *hunt.avoid])
    generated.check(count, flags, avoid=avoid, **options)
