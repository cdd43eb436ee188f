"""Put each of torch's ops and modules inside, before and after a mark: python tools/sweep.py OUT [NAME...]

OUT gets a line of JSON for each case, and the cases that gave a new finding. A sweep that is run again goes on.
"""

import argparse
import fnmatch
import itertools
import json
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness.campaign.plan import BATCH, Planned
from harness.campaign.pool import LocalPool
from harness.core.findings import Verdict
from harness.core.settings import Flags, Job
from harness.generate import catalog
from harness.generate.placing import placed_round_marks
from harness.known import lists
from harness.program.model import TextProgram
from harness.sandbox.sandbox import Limits
from harness.triage.hunt import hunt_behind


def cases(patterns: list[str], everything: bool) -> dict[str, str]:
    """By name. Without `everything`, an entry's first sample in its first dtype."""
    found = {}
    for name, entry in catalog.entries().items():
        if isinstance(entry, str) or not any(fnmatch.fnmatchcase(name, each) for each in patterns or ["*"]):
            continue
        for number, sample in enumerate(entry if everything else entry[:1]):
            for dtype in sample.dtypes if everything else sample.dtypes[:1]:
                found[f"{name}-{number}-{dtype}"] = placed_round_marks(sample, dtype).source
    return found


def row_of(name: str, outcome: Any) -> dict[str, Any]:
    if not isinstance(outcome, Verdict):
        return {"name": name, "outcome": "no verdict", "why": str(outcome)}
    new = [f"{each.check} at {each.depth}: {each.message} {each.seen}" for each in outcome.findings if not each.known]
    if new:
        return {"name": name, "outcome": "new", "why": new[0]}
    if outcome.findings:
        return {"name": name, "outcome": "known", "why": outcome.findings[0].known}
    return {"name": name, "outcome": "holds" if outcome.holds else "no verdict", "why": " ".join(outcome.notes)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("names", nargs="*", metavar="NAME", help="patterns such as 'nn.functional.*'")
    parser.add_argument("--all", action="store_true", help="every sample, in every dtype that it supports")
    parser.add_argument("--depth", default="inductor")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    log = arguments.out / "sweep.jsonl"
    rows = list(map(json.loads, log.read_text().splitlines())) if log.exists() else []
    sources = cases(arguments.names, arguments.all)
    waiting = iter(sorted(sources.keys() - {row["name"] for row in rows}))
    batches = list(iter(lambda: list(itertools.islice(waiting, BATCH)), []))
    pool, entries = LocalPool(arguments.workers, Limits(), None), lists.builtin()
    antidotes = hunt_behind(pool.sandboxes[0], entries, Flags(depth=arguments.depth)).antidotes

    def planned(name: str) -> Planned:
        job = Job(sources[name], Flags(depth=arguments.depth), ways=(), antidotes=antidotes)
        return Planned(0, TextProgram.of(job.source), job)

    try:
        for batch, future in [(batch, pool.submit(list(map(planned, batch)), entries)) for batch in batches]:
            for name, (_, outcome) in zip(batch, future.result()):
                rows.append(row_of(name, outcome))
                with log.open("a") as file:
                    print(json.dumps(rows[-1]), file=file)
                if rows[-1]["outcome"] in ("new", "no verdict"):
                    (arguments.out / f"{name}.py").write_text(sources[name])
    finally:
        pool.close()
    for row in rows:
        if row["outcome"] != "holds":
            print(f"{row['name']}: {row['outcome']}: {row['why'][:200]}")
    for name, entry in catalog.entries().items():
        if isinstance(entry, str) and not arguments.names:
            print(f"{name}: no case, because {entry}")
    print(dict(Counter(row["outcome"] for row in rows)))
    return int(any(row["outcome"] == "new" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
