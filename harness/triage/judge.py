"""From a bare verdict to one whose findings have a stage and, if they are known, a name and advice."""

from dataclasses import replace

from harness.core.findings import Verdict
from harness.core.settings import Job
from harness.known.lists import Known
from harness.triage.advice import advise
from harness.triage.blame import at_depth, blame, needed_for
from harness.triage.lab import Lab
from harness.triage.naming import name_known


def judge(job: Job, lab: Lab, known: Known) -> Verdict:
    verdict = name_known(lab.examine(job), job, lab, known)
    for antidotes in dict.fromkeys(tuple(each.antidotes) for each in verdict.findings):
        control = replace(needed_for(verdict, job), antidotes=antidotes)
        findings = [each for each in verdict.findings if tuple(each.antidotes) == antidotes]
        blame(verdict, lambda depth, control=control: lab.examine(at_depth(control, depth)), findings)  # type: ignore[misc]
    advise(verdict, job, lab)
    return verdict
