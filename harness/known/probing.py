"""Asking the torch at hand what a case does. The answers are kept on disk for as long as that torch is unchanged."""

import contextlib
import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.findings import Finding, Verdict
from harness.core.names import Depth
from harness.core.settings import Job
from harness.core.sources import digest_of, digest_of_the_harness
from harness.core.stored import read_record, write_record
from harness.known.bug import Bug

FORMAT = 1
_SET_BY_US = ("TORCHINDUCTOR_CACHE_DIR", "TORCHINDUCTOR_COMPILE_THREADS", "TORCH_LOGS")


@dataclass(frozen=True)
class Symptom:
    check: str
    kind: str
    depth: Depth
    place: str  # the type of its error, and where that is raised

    @staticmethod
    def of(finding: Finding) -> "Symptom":
        where = re.sub(r"(?<=Inductor's code).*|\d+", "", finding.where)  # generated code is named anew each time
        error = f"{finding.seen.partition(':')[0]} in {where}" if finding.raised else ""
        return Symptom(finding.check, finding.kind, finding.depth, error)


@dataclass(frozen=True)
class Outcome:
    symptoms: list[Symptom] = field(default_factory=list)
    with_the_signs: list[Symptom] = field(default_factory=list)  # of the bug whose case it is
    errors: list[str] = field(default_factory=list)
    is_spoilt: bool = False  # an antidote raised


def is_an_antidotes_error(finding: Finding) -> bool:
    files = re.findall(r'File "(.*?)"', finding.raised.traceback) if finding.raised else []
    return bool(files and re.search(r"harness/known/(patches/|bugs/\w+/antidote)", files[-1]))


def digest_of_torch() -> str:
    import torch

    root = Path(torch.__file__).parent
    libraries = sorted((path.name, path.stat().st_size) for path in root.glob("lib/*.so"))
    folders = os.walk(root, followlinks=True)
    sources = (Path(folder, name) for folder, _, names in folders for name in names if name.endswith(".py"))
    return digest_of(sources) + hashlib.sha256(repr(libraries).encode()).hexdigest()[:8]


def key_of_torch() -> Iterator[str]:
    """All else that decides what torch does in a fresh process. A rebuilt library may keep its size."""
    import torch

    built = sorted(path.stat().st_mtime_ns for path in Path(torch.__file__).parent.glob("lib/*.so"))
    switches = sorted(each for each in os.environ.items() if each[0].startswith("TORCH") and each[0] not in _SET_BY_US)
    at_start = [sys.modules[name].__file__ for name in ("sitecustomize", "usercustomize") if name in sys.modules]
    yield _key(_digest_as_imported(), built, switches, digest_of(map(Path, filter(None, at_start))), sys.version)


_digest_as_imported = functools.cache(digest_of_torch)


def _key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


class Prober:
    """`examine` must run a job in a process that no pass and no user's code has touched."""

    def __init__(self, examine: Callable[[Job, bool], Verdict], key_of_torch: Callable[[], str]) -> None:
        self._examine, self._key_of_torch = examine, key_of_torch
        self._outcomes: dict[Job, Outcome] = {}

    def symptoms_of(self, bug: Bug) -> Iterator[Symptom]:
        """Of each of its cases in turn, so that a caller who has seen enough is spared the rest."""
        for case in bug.cases:
            with contextlib.suppress(UsageError):  # a case that this torch or this machine cannot run
                yield from self.outcome_of(bug.job_for(case), bug).with_the_signs

    def antidote_cures_its_case(self, bug: Bug) -> bool:
        job = bug.job_for(bug.cases[0])
        try:
            before, after = self.outcome_of(job, bug), self.outcome_of(replace(job, antidotes=(bug.antidote,)), bug)
        except UsageError:
            return False
        return bool(before.with_the_signs) and not after.with_the_signs and not after.is_spoilt

    def outcome_of(self, job: Job, bug: Bug | None = None) -> Outcome:
        if job not in self._outcomes:
            path = self._folder / f"{_key(job, digest_of_the_harness())}.json"
            try:
                self._outcomes[job] = read_record(path, FORMAT, Outcome, "a probe's outcome", "")
            except UsageError:
                self._outcomes[job] = self._probe(job, bug)
                with contextlib.suppress(UsageError):  # a home folder that cannot be written costs only time
                    write_record(path, FORMAT, self._outcomes[job])
        return self._outcomes[job]

    def _probe(self, job: Job, bug: Bug | None) -> Outcome:
        verdict = self._examine(job, bool(bug and bug.hangs_during))
        if verdict.kernels_skipped:
            raise UsageError("Its kernels were skipped.")
        signed = [each for each in verdict.findings if bug and bug.has_its_signs(each, verdict)]
        errors = [each.seen for each in verdict.findings if each.check == "runs"]
        is_spoilt = any(map(is_an_antidotes_error, verdict.findings))
        return Outcome(list(map(Symptom.of, verdict.findings)), list(map(Symptom.of, signed)), errors, is_spoilt)

    @functools.cached_property
    def _folder(self) -> Path:
        caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        return Path(caches, "regional-harness", self._key_of_torch())
