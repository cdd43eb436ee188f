"""What a campaign tests, as digests. Its programs say nothing about a pass or a torch that has changed since."""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.settings import Flags
from harness.core.sources import digest_of, imported_files
from harness.known.probing import digest_of_torch


def digests_of(flags: Flags) -> Iterator[dict[str, str] | UsageError]:
    """In a fresh worker."""
    digests = {"torch": digest_of_torch()}
    try:
        for flag, name in {
            "--pass": flags.compiler,
            "--partitioner": flags.partitioner,
            "--entry": flags.entry,
        }.items():
            if name and ":" in name:
                digests[f"{flag} {name}"] = digest_of(_files_behind(name, flag))
    except UsageError as error:
        yield error
    else:
        yield digests


def _files_behind(name: str, flag: str) -> set[Path]:
    """Its module, those that importing it loads, and the user's own that it would import later."""
    from harness.run.case import import_named
    from harness.run.frames import is_installed, is_users

    before = set(sys.modules)
    import_named(name, flag)
    own = Path(inspect.getfile(sys.modules[name.rpartition(":")[0]]))
    loaded = (vars(sys.modules[each]).get("__file__") for each in set(sys.modules) - before)
    files = {own, *(Path(each) for each in loaded if each and is_users(each))}
    folders = [Path(each) for each in sys.path if is_users(f"{each}/") and not is_installed(each)]
    later = imported_files(own.read_bytes(), folders)
    return {each for each in (*files, *later) if each.is_file() and (each == own or is_users(str(each)))}
