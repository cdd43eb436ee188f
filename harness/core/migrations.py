"""Bringing what earlier releases stored into today's form."""

import re

from harness.core.findings import Finding, Raised, WrongValue


def bring_up_to_date(finding: Finding) -> None:
    """The first release kept in `details` what now has fields of its own."""
    finding.antidotes = list(map(antidote_today, finding.antidotes))
    details = finding.details
    finding.line = finding.line or details.get("line", "")
    finding.first_region = finding.first_region or details.get("first", "")
    if "traceback" in details and not finding.raised:
        finding.raised = Raised(details["traceback"], details.get("where", ""), details.get("call", 0))
    if "name" in details and not (finding.value or finding.probe):
        index = tuple(details["index"]) if "index" in details else None
        finding.value = WrongValue(details["name"], details.get("call", 0), index, details.get("allowed", 0.0))


def antidote_today(reference: str) -> str:
    """Earlier releases kept ours in `harness.antidotes`."""
    return re.sub(r"^harness\.antidotes\.\w+:(\w+)$", r"harness.known.bugs.\1.antidote:\1", reference)
