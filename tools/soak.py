"""Run a campaign and sample its memory and disk: python tools/soak.py OUT [fuzz's flags...]"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

SAMPLE_SECONDS, WINDOW_SECONDS = 2, 300


def disk_megabytes(folder: Path) -> float:
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError):
            total += path.stat().st_size
    return total / 2**20


def sample(command: psutil.Process, out: Path, scratch: Path) -> list[float]:
    workers = [0.0]
    for each in command.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "python" in each.name():
                workers.append(each.memory_info().rss / 2**20)
    return [command.memory_info().rss / 2**20, max(workers), disk_megabytes(scratch), disk_megabytes(out)]


def main() -> int:
    out, started = Path(sys.argv[1]), time.monotonic()
    windows: dict[int, list[float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        # Inductor keeps its precompiled headers under TMPDIR too, so they are counted.
        command = [sys.executable, "-m", "harness", "fuzz", "--out", str(out), *sys.argv[2:]]
        campaign = psutil.Popen(command, env={**os.environ, "TMPDIR": scratch}, stdin=subprocess.DEVNULL)
        while campaign.poll() is None:
            window = int(time.monotonic() - started) // WINDOW_SECONDS
            with contextlib.suppress(psutil.Error, OSError):
                now = sample(campaign, out, Path(scratch))
                windows[window] = list(map(max, now, windows.get(window, now)))
            time.sleep(SAMPLE_SECONDS)
    print("peak MB in minutes | command | largest worker | caches | --out")
    for window, peaks in windows.items():
        print(f"{window * 5} to {window * 5 + 5} | " + " | ".join(f"{each:.1f}" for each in peaks))
    return campaign.returncode


if __name__ == "__main__":
    sys.exit(main())
