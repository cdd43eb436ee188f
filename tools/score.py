"""Score `fuzz` on the planted faults: python tools/score.py [NAME...]

For each fault it prints whether `fuzz` found it, after how many programs and seconds, and how well triage did.
Each repro is run in a process where importing the harness fails: with the fault, then with torch's pass.
It must pass ruff too. The faults are those in the pass, or with --in-torch those in the rest of torch.
"""

import argparse
import json
import multiprocessing
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.faults import all_faults  # noqa: E402
from tests.faults.planting import Fault  # noqa: E402

PACKAGE = "tests.faults"


def _run_without_the_harness(script: Path) -> None:
    sys.modules["harness"] = None  # type: ignore[assignment]
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    runpy.run_path(str(script), run_name="__main__")


def repro_exit_codes(repro: Path, fault: Fault) -> list[int | None]:
    """With the fault, and with torch's pass in its place. Forking spares each the import of torch."""
    fixed = repro.with_name("fixed.py")
    theirs = "from torch.fx.passes.regional_inductor import regional_inductor as"
    fixed.write_text(repro.read_text().replace(f"from {PACKAGE} import {fault.name} as", theirs))
    fork = multiprocessing.get_context("fork")
    runs = [fork.Process(target=_run_without_the_harness, args=(each,)) for each in (repro, fixed)]
    for each in runs:
        each.start()
    for each in runs:
        each.join()
    return [each.exitcode for each in runs]


def lint_errors(repro: Path) -> str:
    """Under this project's rules."""
    words = [sys.executable, "-m", "ruff", "check", "--quiet", "--config", str(ROOT / "pyproject.toml"), str(repro)]
    return subprocess.run(words, capture_output=True, text=True, check=False).stdout


def score(fault: Fault, arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    command = [sys.executable, "-m", "harness", "fuzz", "--json", "--pass", f"{PACKAGE}:{fault.name}"]
    is_quick = fault.is_in_the_pass and fault.depth != "inductor"  # shrinking waits for the C++ compiler
    options = {
        "seed": arguments.seed,
        "seconds": arguments.seconds * (1 if is_quick else 5),
        "workers": arguments.workers,
    }
    options |= {"depth": fault.depth, "out": folder / fault.name} | ({} if arguments.groups else {"max-findings": 1})
    if fault.name.startswith("triton_"):
        options["kernels"] = "triton"
    command += [word for key, value in options.items() for word in (f"--{key}", str(value))]
    result = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=False).stdout)
    new = [each for each in result["findings"] if not each["known"]]
    row = {"name": fault.name, "rule": fault.rule, "area": fault.area, "depth": fault.depth, "found": bool(new)}
    if not new:
        return {**row, "programs": result["programs"], "seconds": result["seconds"]}
    first, repro = new[0], Path(new[0]["repro"])
    faulty, sound = repro_exit_codes(repro, fault)
    stages = {each["stage"] for each in new if each["stage"]}
    return {
        **row,
        "programs": first["program"] + 1,
        "seconds": first["seconds"],
        "triage_seconds": first["triage_seconds"],
        "shrunk": first["shrunk"],
        "check": first["check"],
        "groups": len(new),
        "right_stage": bool(first["stage"]) and (not fault.stage or stages == {fault.stage}),
        "ops": first["ops"],
        "lines": len(repro.read_text().splitlines()),
        "repro_works": faulty != 0 and sound == 0 and not lint_errors(repro),
    }


def totals(rows: list[dict[str, Any]]) -> dict[str, Any]:
    cheap, found = [each for each in rows if each["depth"] == "partition"], [each for each in rows if each["found"]]
    return {
        "found": f"{len(found)} of {len(rows)}",
        "found at partition depth": f"{sum(each['found'] for each in cheap)} of {len(cheap)}",
        "median seconds at partition depth": statistics.median([each["seconds"] for each in cheap] or [0]),
        "median ops": statistics.median([each["ops"] for each in found] or [0]),
        "blamed and shrunk within 30 s": sum(each["shrunk"] and each["triage_seconds"] <= 30 for each in found),
        "longest repro": max((each["lines"] for each in found), default=0),
        "repros that work": sum(each["repro_works"] for each in found),
        "right stage and at most two groups": sum(each["right_stage"] and each["groups"] <= 2 for each in found),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every fault")
    parser.add_argument("--in-torch", action="store_true", help="the faults of tests/faults/in_torch/")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=60, help="five times this for Inductor's faults, and torch's")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--groups", action="store_true", help="go on after the first finding, to count the groups")
    parser.add_argument("--out", type=Path, help="keep the campaigns here")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    faults = {name: each for name, each in all_faults().items() if each.is_in_the_pass != arguments.in_torch}
    for name in set(arguments.names) - set(faults):
        parser.error(f"no fault is named {name}")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.names or faults:
            rows.append(row := score(faults[name], arguments, Path(os.path.abspath(arguments.out or scratch))))
            line = f"{name:45} {'found' if row['found'] else 'MISSED':6} after {row['programs']:4} programs"
            line += f", {row['seconds']:5.1f} s"
            if row["found"]:
                line += f"  {row['check']:9} {row['groups']} group(s), {row['ops']:2} ops, {row['lines']} lines"
                line += f", triage {row['triage_seconds']:.0f} s"
                if not row["right_stage"]:
                    line += "  WRONG STAGE"
                if not row["repro_works"]:
                    line += "  BAD REPRO"
            print(line, file=sys.stderr if arguments.json else sys.stdout, flush=True)
    summary = totals(rows)
    if arguments.json:
        print(json.dumps({**summary, "faults": rows}))
    else:
        print("\n".join(f"{key}: {value}" for key, value in summary.items()))
    return int(not all(each["found"] for each in rows))


if __name__ == "__main__":
    sys.exit(main())
