"""Looking behind the known findings: which antidotes are in force, and what is steered round for lack of one."""

from dataclasses import dataclass, field

from harness.core.settings import Flags
from harness.known.bug import Bug
from harness.known.lists import Known
from harness.known.own import KnownFinding
from harness.sandbox.sandbox import Sandbox
from harness.triage.lab import Lab, antidotes_of


@dataclass(frozen=True)
class Hunt:
    antidotes: tuple[str, ...] = ()
    avoid: list[list[str]] = field(default_factory=list)  # combinations of generator features
    notes: list[str] = field(default_factory=list)  # about antidotes that are not in force


def hunt_behind(sandbox: Sandbox, known: Known, flags: Flags) -> Hunt:
    lab, version = Lab.of(sandbox), sandbox.torch_version
    bugs = [each for each in known.bugs if each.is_expected_in(version)]
    own = [each for each in known.own if each.is_expected_in(version)]
    usable = lab.usable(bugs, flags)
    fits = {each.name: lab.fit_of(each, flags) for each in bugs if each.antidote}
    # One that goes round edited source would hide a slip in that edit.
    in_force = [each for each in usable if each.hides_others and not fits[each.name].edited]
    own_antidotes = filter(None, (each.antidote_for(version) for each in own if each.hides_others))
    uncured: list[Bug | KnownFinding] = [
        *(each for each in bugs if each not in usable),
        *(each for each in own if not each.antidote_for(version)),
    ]
    stale: dict[str, list[str]] = {}
    edited: dict[str, list[str]] = {}
    for name, fit in fits.items():
        if fit.stale:
            stale.setdefault(fit.stale, []).append(name)
        elif fit.edited:
            edited.setdefault(", ".join(fit.edited), []).append(name)
    notes = [f"Stale antidotes: {', '.join(names)} ({why})." for why, names in stale.items()]
    notes += [
        f"Antidotes left off, since {what} has been edited: {', '.join(names)}." for what, names in edited.items()
    ]
    avoid = [combination for each in uncured for combination in each.avoid]
    return Hunt((*antidotes_of(in_force), *own_antidotes), avoid, notes)


def combinations_to_avoid(known: Known, torch_version: str) -> list[list[str]]:
    """With no antidote on."""
    entries: list[Bug | KnownFinding] = [*known.bugs, *known.own]
    expected = [each for each in entries if each.is_expected_in(torch_version)]
    return [combination for each in expected for combination in each.avoid]
