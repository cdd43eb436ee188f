"""What has become of each of torch's bugs in the torch at hand."""

from dataclasses import dataclass, replace

from harness.core.errors import UsageError
from harness.core.names import Word
from harness.core.settings import Flags
from harness.known.bug import Bug
from harness.known.lists import builtin
from harness.sandbox.sandbox import Sandbox
from harness.triage.lab import Lab
from harness.triage.naming import name_known


class State(Word):
    ABSENT = "absent"
    CURED = "cured"
    PRESENT = "present"
    STALE = "stale"
    NOT_TRIED = "not tried"


@dataclass(frozen=True)
class Survey:
    bug: Bug
    state: State
    remark: str = ""
    is_a_regression: bool = False


def survey(bug: Bug, sandbox: Sandbox) -> Survey:
    lab, version = Lab.of(sandbox).quickly, sandbox.torch_version
    if not bug.cases:
        return Survey(bug, State.NOT_TRIED, "it takes two programs, so the suite tests it")
    try:
        outcome = lab.prober.outcome_of(bug.job_for(bug.cases[0]), bug)
    except UsageError as error:
        return Survey(bug, State.NOT_TRIED, str(error))
    if outcome.symptoms and not (outcome.with_the_signs and bug.is_expected_in(version)):
        if others := other_causes(bug, lab):
            return Survey(bug, State.ABSENT, f"its case fails as {', '.join(others)}")
        if not outcome.with_the_signs:
            return Survey(bug, State.NOT_TRIED, "its case fails in another way, which `check` shows")
    if not outcome.symptoms:
        is_news = bug.is_expected_in(version)
        return Survey(bug, State.ABSENT, f"record the fix with `known --fixed {bug.name}`" if is_news else "")
    found = _with_its_cure(bug, lab)
    if bug.is_fixed_in(version):
        return replace(found, remark=f"a regression: it was fixed in {bug.fixed_in}", is_a_regression=True)
    return found


def other_causes(bug: Bug, lab: Lab) -> list[str]:
    """Those that explain all of its case's findings, if any do."""
    job, known = bug.job_for(bug.cases[0]), builtin()
    others = replace(known, bugs=tuple(each for each in known.bugs if each.name != bug.name))
    findings = name_known(lab.examine(job), job, lab, others, thorough=False).findings
    names = [each.known or (each.resembles if each.may_be_known else None) for each in findings]
    return [] if None in names else sorted(set(filter(None, names)))


def _with_its_cure(bug: Bug, lab: Lab) -> Survey:
    if not bug.antidote:
        return Survey(bug, State.PRESENT)
    fit = lab.fit_of(bug, Flags())
    if fit.stale:
        return Survey(bug, State.STALE, fit.stale)
    if not lab.prober.antidote_cures_its_case(bug):
        return Survey(bug, State.STALE, "it does not cure its case")
    if fit.edited:
        return Survey(bug, State.CURED, f"but it goes round {', '.join(fit.edited)}, which has been edited")
    return Survey(bug, State.CURED)
