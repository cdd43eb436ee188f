"""All that a GPU adds, in one run that needs no network and no Graphviz: python tools/gpu.py [--device cpu]

It runs the device tests, some planted faults, the regressions and a short campaign, and writes OUT/summary.md.
A step that runs out of its share of the time fails, and the next one starts.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SECONDS = 470
FAULTS = ("rounds_gradients_through_float16", "lowers_cos_through_float16", "compiles_nothing", "draws_a_seed")
_VERSIONS = """
import sys, torch
card = "no GPU: a rehearsal on the CPU" if sys.argv[1] == "cpu" else torch.cuda.get_device_name(sys.argv[1])
print(f"{card}, torch {torch.__version__}, Python {sys.version.split()[0]}")
"""


def steps(device: str, out: Path) -> dict[str, tuple[float, list[str]]]:
    """Each with its share of the time that is left when it starts."""
    workers = str(min(len(os.sched_getaffinity(0)), 16))
    pytest = ["pytest", "-q", "-n", workers, "-p", "no:cacheprovider", "--tb=short", "--device", device]
    faults = f"test_a_fault_is_found and ({' or '.join(FAULTS)})"
    fuzz = ["harness", "fuzz", "--device", device, "--seed", "0", "--workers", workers, "--depth", "inductor"]
    fuzz += [
        "--max-ops",
        "12",
        "--programs",
        str(6 * int(workers)),
        "--memory",
        "16000",
        "--out",
        str(out / "campaign"),
    ]
    return {
        "devices": (0.25, [*pytest, "tests/run/test_devices.py", "suites/hop_meeting/test_5_planned_uses.py"]),
        "faults": (0.2, [*pytest, "tests/checks/test_rules.py", "-k", faults]),
        "regressions": (0.8, [*pytest, "suites/test_regressions.py::test_regression"]),
        "campaign": (1.0, fuzz),
    }


def run(words: list[str], seconds: float, log: Path) -> str:
    with log.open("w") as file:
        process = subprocess.Popen(
            [sys.executable, "-m", *words], cwd=ROOT, stdout=file, stderr=file, start_new_session=True
        )
    try:
        return "FAILED" if process.wait(seconds) else "passed"
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        return "OUT OF TIME"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--out", type=Path, default=ROOT / "harness-out" / f"gpu-{time.strftime('%Y%m%d-%H%M%S')}")
    parser.add_argument("--seconds", type=float, default=SECONDS)
    arguments = parser.parse_args()
    deadline, out = time.monotonic() + arguments.seconds, arguments.out.resolve()
    machine = subprocess.run([sys.executable, "-c", _VERSIONS, arguments.device], capture_output=True, text=True)
    if machine.returncode:
        parser.error(f"cannot use {arguments.device}: {machine.stderr.strip().splitlines()[-1]}")
    out.mkdir(parents=True, exist_ok=True)
    lines, outcomes = [f"# {machine.stdout.strip()}", ""], []
    for name, (share, words) in steps(arguments.device, out).items():
        started, log = time.monotonic(), out / f"{name}.log"
        outcomes.append(run(words, share * (deadline - started), log))
        printed = [line for line in log.read_text(errors="replace").splitlines() if not line.startswith("Report:")]
        lines.append(f"- {name}: {outcomes[-1]} in {time.monotonic() - started:.0f} s. {''.join(printed[-1:])}")
        (out / "summary.md").write_text("\n".join(lines) + "\n")
    print(*lines, f"\nLogs: {out}", sep="\n")
    return int(set(outcomes) != {"passed"})


if __name__ == "__main__":
    sys.exit(main())
