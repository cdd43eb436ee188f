"""The torch that `--base` names, on which each finding is tried too."""

import contextlib
import functools
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.findings import Finding, Verdict
from harness.core.settings import Job
from harness.known.lists import Known
from harness.known.probing import Symptom
from harness.sandbox.checkout import lay_out_revision
from harness.sandbox.sandbox import Sandbox, interpreter_in
from harness.triage.blame import needed_for
from harness.triage.lab import Lab
from harness.triage.naming import name_known


@dataclass(frozen=True)
class Base:
    sandbox: Sandbox
    commit: str
    known: Known

    def __str__(self) -> str:
        return f"{self.sandbox.torch_version} ({self.commit})"

    def try_findings(self, verdict: Verdict, job: Job, findings: list[Finding] | None = None) -> None:
        """Sets `on_base` for these findings, or for all."""
        lab, job = Lab.of(self.sandbox), needed_for(verdict, job)
        examine = functools.cache(lab.examine)
        self.sandbox.restart()
        for finding in verdict.findings if findings is None else findings:
            attempt = replace(job, antidotes=tuple(finding.antidotes))
            try:
                theirs = examine(attempt)
                if not (finding.known or finding.may_be_known):
                    name_known(theirs, attempt, lab, self.known)  # a known bug there may only look like this one
            except UsageError as error:
                finding.on_base = False
                verdict.notes.append(f"The base cannot run this case: {error}")
                continue
            same = [each for each in theirs.findings if _sort_of(each) == _sort_of(finding)]
            finding.on_base = any(finding.known or finding.may_be_known or not each.known for each in same)

    def is_undecided_too(self, job: Job) -> bool:
        with contextlib.suppress(UsageError):
            theirs = self.sandbox.examine(job)
            return not (theirs.holds or theirs.findings)
        return False


def _sort_of(finding: Finding) -> tuple[object, ...]:
    """Without the numbers that are wrong, and the text of an error, which differ from build to build."""
    has_numbers = finding.value or finding.raised or finding.check in ("memory", "random")
    said = () if has_numbers else (finding.expected, finding.seen)
    result = finding.value and finding.value.name
    return Symptom.of(finding).place, finding.check, finding.kind, result, finding.traits, *said


def _interpreter_named(name: str) -> str | None:
    """A revision may share its name with some other program on the path, as HEAD does."""
    path = interpreter_in(name)
    return shutil.which(path) if "/" in path or path.startswith("python") else None


@contextlib.contextmanager
def base_named(name: str | None, ours: Sandbox, device: str | None, known: Known) -> Iterator[Base | None]:
    if name is None:
        yield None
    elif python := _interpreter_named(name):
        with Sandbox(ours.limits, device, python) as sandbox:
            yield Base(sandbox, sandbox.build.commit, known)
    else:
        with tempfile.TemporaryDirectory(prefix="regional-harness-base-") as folder:
            commit = lay_out_revision(ours.build, name, Path(folder))
            with Sandbox(ours.limits, device, torch_in=Path(folder)) as sandbox:
                if Path(sandbox.build.folder).parent != Path(folder):
                    raise UsageError(
                        "This install of torch cannot be overlaid with a revision. Give --base an environment."
                    )
                yield Base(sandbox, commit, known)
