"""Speed and memory, as ratios from one run: python tools/bench.py [PART...]

throughput    the same programs through the harness and through a plain loop, each on one core with empty caches
workers       a campaign on two workers against one
scaling       the harness's own time and memory on a 12-layer model, and at ten times the nodes
partitioning  the reference pass's cutting against torch's
size          a check of one MLP block on 10,240 tokens against running it eagerly and compiled
pretrained    the peak memory of a check of distilgpt2, which is downloaded
shrinking     our shrinker against Hypothesis's, on planted faults
"""

import argparse
import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tools.benchmarks import large, real_size, shrinking, throughput


def main() -> None:
    parts = {
        "throughput": throughput.against_a_plain_loop,
        "workers": throughput.two_workers,
        "scaling": large.scaling,
        "partitioning": large.partitioning,
        "size": real_size.against_plain_runs,
        "pretrained": real_size.pretrained,
        "shrinking": shrinking.against_hypothesis,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: throughput")
    parser.add_argument("--programs", type=int, default=48)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--source", action="append", default=[], help="for throughput: only this source of programs")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    for name in set(arguments.parts) - set(parts):
        parser.error(f"no part is named {name}")
    figures: dict[str, float] = {}
    for name in arguments.parts or ["throughput"]:
        figures |= {key: round(value, 3) for key, value in parts[name](arguments).items()}
    if arguments.json:
        print(json.dumps(figures))
    else:
        print("\n".join(f"{key:44} {value}" for key, value in figures.items()))


if __name__ == "__main__":
    main()
