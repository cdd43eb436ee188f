"""A finding as Markdown for PyTorch's tracker, in torch's words."""

import platform
import re
from collections.abc import Iterator
from pathlib import Path

import jinja2

from harness.core.findings import Finding, Verdict
from harness.core.names import Stage
from harness.core.settings import COMPILE_KEY

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), trim_blocks=True, keep_trailing_newline=True
)
_COMPONENTS = {
    Stage.TRACE: "tracing",
    Stage.AUTOGRAD: "AOTAutograd",
    Stage.PASS: "regional_inductor",
    Stage.INDUCTOR: "inductor",
}
_EVIDENCE = {
    Stage.TRACE: "It shows in the traced graph alone, with eager autograd, no regional pass and no Inductor.",
    Stage.AUTOGRAD: "It shows once the backward is traced too, with no regional pass and no Inductor.",
    Stage.PASS: "The graphs are right before the pass. It shows after it, even if the regions run uncompiled.",
    Stage.INDUCTOR: "It shows only when Inductor compiles the regions. With the regions run uncompiled, all is well.",
}
_RULES_ABOUT_MARKS = ("marks", "placement", "regions", "kept", "promises", "nested")
_TORCHS_WORDS = {
    "marks": "annotations",
    "mark": "annotation",
    "unmarked": "unannotated",
    "marked": "annotated",
    "a twin": "an identical op",
    "The draw": "The random op",
}
_MOST_LISTED = 12


def issue_markdown(repro: str, finding: Finding, verdict: Verdict) -> str:
    settings, stage = verdict.settings, finding.stage or finding.depth.stage
    versions = [
        f"torch {verdict.torch_version}",
        f"Python {platform.python_version()} on {platform.system()} {platform.machine()}",
        f"device {settings.device}",
        f"pass {settings.compiler}",
    ]
    return _templates.get_template("issue.md.jinja").render(
        component=finding.culprit or _COMPONENTS[stage],
        title=" ".join((finding.title or _in_torchs_words(finding.message, finding, verdict)).split()),
        message=_in_torchs_words(finding.message, finding, verdict),
        expected=_in_torchs_words(finding.expected, finding, verdict),
        got=_in_torchs_words(finding.seen, finding, verdict),
        marked=_marked(verdict),
        evidence=_EVIDENCE[stage] if finding.stage else "",
        cause=list(_about_the_cause(finding)),
        graph_breaks="\n".join(
            "\n  Hint: ".join([f"{each.line}: {each.reason}", *each.hints]) for each in finding.graph_breaks
        ),
        repro=repro,
        traceback=finding.raised.traceback if finding.raised else "",
        versions="\n".join(versions),
        fenced=_fenced,
    )


def _about_the_cause(finding: Finding) -> Iterator[str]:
    if finding.suspect:
        yield f"It goes away if `{finding.suspect}` (`{finding.suspect_at}`) is switched off."
    if finding.needs_mark is False:
        yield "Plain `torch.compile` shows it too, with no annotation."
    if (advice := finding.advice) and finding.known:
        yield f"**Cause.** {advice.cause}"
        if advice.report:
            yield f"**This has been reported**, in {advice.report}. Add to that, and do not file a duplicate."
        if advice.fixed_in:
            yield f"It is fixed in torch {advice.fixed_in}."
        if advice.ways_round:
            yield f"**Ways round:** {'; or '.join(advice.ways_round)}."


def _marked(verdict: Verdict) -> str:
    ops: dict[str, list[str]] = {}
    for graph in verdict.graphs:
        for op in graph.ops:
            if op.kind == "tensor" and op.request and op.target != "detach" and graph.role != "backward":
                annotation = f'annotate({{"{COMPILE_KEY}": {op.marks.get(COMPILE_KEY)}}})'
                ops.setdefault(annotation if COMPILE_KEY in op.marks else "nested_compile_region", []).append(op.target)
    lines = [f"{annotation}: {', '.join(names[:_MOST_LISTED])}" for annotation, names in ops.items()]
    return "\n".join(lines) or "No traced op carries an annotation. The script shows those that were written."


def _in_torchs_words(text: str, finding: Finding, verdict: Verdict) -> str:
    """The user's own words stay: their files' names, and whatever is quoted."""
    if finding.raised or finding.check not in _RULES_ABOUT_MARKS:
        return text
    theirs = [*map(re.escape, verdict.source_lines), r"\S+\.py\b", r"`.*?`", r"\B'.*?'\B", r'".*?"', r"\S+=\S*"]
    pattern = "|".join([*theirs, *(rf"\b{word}\b" for word in _TORCHS_WORDS)])
    return re.sub(pattern, lambda found: _TORCHS_WORDS.get(found[0], found[0]), text)


def _fenced(text: str, language: str = "") -> str:
    longest = max(map(len, re.findall(r"`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
