"""Score the main job on planted faults: python tools/score_suite.py [NAME...]

It runs `pytest suites/ -x --pass FAULT` for each, and prints the first test that goes red, and when. The default is a
random sample of 30, half in the pass and half in the rest of torch, after a control run with no fault.
"""

import argparse
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.faults import all_faults  # noqa: E402


def sample(count: int, seed: int) -> list[str]:
    # The main job does not run Triton's kernels.
    faults = [each for name, each in sorted(all_faults().items()) if not name.startswith("triton_")]
    halves = [[each.name for each in faults if each.is_in_the_pass == side] for side in (True, False)]
    return [name for half in halves for name in random.Random(seed).sample(half, count // 2)]


def first_red_test(name: str, workers: str) -> str:
    shutil.rmtree(ROOT / ".hypothesis", ignore_errors=True)  # or an earlier fault's program would be tried first
    words = ["pytest", "suites/", "-x", "-q", "--tb=no", "-n", workers, "--pass", f"tests.faults:{name}"]
    done = subprocess.run([sys.executable, "-m", *words], cwd=ROOT, capture_output=True, text=True, check=False)
    failed = re.search(r"^FAILED (\S+)", done.stdout, re.MULTILINE)
    if done.returncode and not failed:
        raise SystemExit(done.stdout + done.stderr)
    return failed[1] if failed else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--workers", default="auto", help="pytest's -n")
    arguments = parser.parse_args()
    names, seconds = arguments.names or sample(30, arguments.seed), []
    if not arguments.names and (test := first_red_test("harmless", arguments.workers)):
        raise SystemExit(f"{test} is red with no fault, so a red job would say nothing.")
    for name in names:
        started = time.monotonic()
        test = first_red_test(name, arguments.workers)
        spent = time.monotonic() - started
        seconds += [spent] if test else []
        print(f"{name:40} {spent:4.0f} s  {test or 'MISSED'}", flush=True)
    print(f"red for {len(seconds)} of {len(names)}, after a median of {statistics.median(seconds or [0]):.0f} s")


if __name__ == "__main__":
    main()
