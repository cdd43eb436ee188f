"""How soon the generator reaches each known cause from nothing: python tools/rediscover.py

It runs the programs of `fuzz --no-known`, with no corpus, no antidote, no steering and no feedback. It names
each finding by its cause, and shrinks none.
"""

import argparse
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness.campaign import plan
from harness.campaign.pool import LocalPool
from harness.core.findings import Verdict
from harness.core.settings import Flags
from harness.known import lists
from harness.sandbox.sandbox import Limits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--programs", type=int, default=1500)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    pool = LocalPool(arguments.workers, Limits(), None)
    first: dict[str | None, int] = {}
    try:
        version = pool.sandboxes[0].torch_version
        entries = [each for each in lists.builtin().bugs if each.is_expected_in(version)]
        batches = plan.Plan(arguments.seed, Flags()).batches(stop=arguments.programs)
        for future in [pool.submit(batch, lists.builtin()) for batch in batches]:
            for planned, outcome in future.result():
                for finding in outcome.findings if isinstance(outcome, Verdict) else ():
                    first.setdefault(finding.known, planned.index + 1)
    finally:
        pool.close()
    fixed = [each for each in entries if each.fixed_in]
    for each in entries:
        print(f"{each.name:40} {first.get(each.name, 'not reached'):>12} {'fixed since' if each in fixed else ''}")
    for label, some in (("causes", entries), ("that torch has fixed since", fixed)):
        print(f"{sum(each.name in first for each in some)} of {len(some)} {label}")


if __name__ == "__main__":
    main()
