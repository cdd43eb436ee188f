"""What `--junit` writes."""

import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from harness.core.errors import UsageError
from harness.core.files import write_file

_ROOT = '<testsuites name="regional-harness"'
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class TestCase:
    name: str
    outcome: str = ""  # failure, error or skipped; none for a pass
    text: str = ""


def require_free(path: Path | None) -> None:
    if path and path.exists():
        is_ours = path.is_file() and (not path.stat().st_size or _ROOT.encode() in path.read_bytes()[:200])
        if not is_ours:
            raise UsageError(f"{path} exists, and is no report of ours. Choose another --junit.")


def write_junit(path: Path, command: str, cases: list[TestCase], properties: dict[str, str]) -> None:
    outcomes = [each.outcome for each in cases]
    kinds = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    counts = {"tests": str(len(cases)), **{key: str(outcomes.count(kind)) for key, kind in kinds.items()}}
    root = ElementTree.Element("testsuites", {"name": "regional-harness", **counts})
    suite = ElementTree.SubElement(root, "testsuite", {"name": command, **counts})
    listed = ElementTree.SubElement(suite, "properties")
    for name, value in properties.items():
        ElementTree.SubElement(listed, "property", name=name, value=value)
    for case in cases:
        element = ElementTree.SubElement(suite, "testcase", classname=f"regional-harness.{command}", name=case.name)
        message = {"message": case.text.partition("\n")[0]} if case.outcome else {}
        ElementTree.SubElement(element, case.outcome or "system-out", message).text = case.text
    ElementTree.indent(root)
    text = _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], ElementTree.tostring(root, encoding="unicode"))
    write_file(path, f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n')
