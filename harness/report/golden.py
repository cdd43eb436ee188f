"""Goldens: a verdict's printout in a file, accepted with EXPECTTEST_ACCEPT=1."""

import difflib
import re
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.files import write_file
from harness.core.findings import Verdict
from harness.core.versions import release
from harness.report.printout import printout

FORMAT = 1
_HEADER = f"# regional-harness golden, format {FORMAT}\n"
_FOR_VERSION = re.compile(r"\.(until-)?torch-(\d+)\.(\d+)$")


def accepting() -> bool:
    import expecttest

    return bool(expecttest.ACCEPT)


def golden_text(verdict: Verdict) -> str:
    return _HEADER + printout(verdict)


def base_name(path: Path) -> str:
    return _FOR_VERSION.sub("", path.stem)


def variant_for(path: Path, torch_version: str) -> Path:
    """`name.torch-2.15.txt` holds from that version on, and `name.until-torch-2.12.txt` up to that one.

    Of several that hold, the nearest is taken.
    """
    running = release(torch_version)
    since: dict[tuple[int, ...], Path] = {(0, 0): path}
    until: dict[tuple[int, ...], Path] = {}
    for each in path.parent.glob(f"*{path.suffix}"):
        if (found := _FOR_VERSION.search(each.stem)) and base_name(each) == path.stem:
            variants = until if found[1] else since
            variants[int(found[2]), int(found[3])] = each
    if later := [version for version in until if version >= running]:
        return until[min(later)]
    return since[max(version for version in since if version <= running)]


def assert_golden(verdict: Verdict, path: Path, oldest: tuple[int, int] | None = None) -> None:
    """`oldest` is the version that `path` itself is for. Accepting on another then writes a variant."""
    text, current = golden_text(verdict), variant_for(path, verdict.torch_version)
    stored = current.read_text(encoding="utf-8-sig", errors="replace") if current.exists() else None
    if stored == text:
        return
    if stored and (found := re.match(r"# regional-harness golden, format (\d+)", stored)) and int(found[1]) > FORMAT:
        raise UsageError(f"{current} has format {found[1]}; this release reads {FORMAT}.")
    if accepting():
        running = release(verdict.torch_version)
        if stored is not None and oldest and running != oldest:
            until = "until-" if running < oldest else ""
            current = path.with_name(f"{path.stem}.{until}torch-{running[0]}.{running[1]}{path.suffix}")
        write_file(current, text)
        return
    advice = "To accept what is seen now, run again with EXPECTTEST_ACCEPT=1."
    if stored is None:
        raise AssertionError(f"The golden {current} is missing. {advice}")
    diff = difflib.unified_diff(stored.splitlines(True), text.splitlines(True), str(current), "seen now")
    raise AssertionError(f"The graphs differ from their golden.\n{''.join(diff)}\n{advice}")
