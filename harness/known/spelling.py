"""Names in a matcher that no finding can have."""

import re
from collections.abc import Iterator

from harness.core.errors import nearest
from harness.core.names import CHECKS, DEPTHS
from harness.core.traits import Trait

_ANY_TRAIT = re.compile("|".join(re.escape(trait).replace(r"\{\}", r"\S.*") for trait in Trait))


def names_that_never_match(checks: list[str], kinds: list[str], depth: str, traits: list[str]) -> Iterator[str]:
    for check in checks:
        if check not in CHECKS:
            yield _problem("rule", check, list(CHECKS))
    if kinds:
        from harness.checks import rules  # which imports torch, so not before it is needed

        real = [kind for rule in rules() if rule.name in checks for kind in rule.kinds]
        yield from (_problem("kind", kind, real) for kind in kinds if real and kind not in real)
    if depth and depth not in DEPTHS:
        yield _problem("depth", depth, list(DEPTHS))
    for condition in traits:
        for trait in condition.lstrip("!").split("|"):
            if not _ANY_TRAIT.fullmatch(trait):
                last_word = trait.rpartition(" ")[2]
                yield _problem("trait", trait, [each.replace("{}", last_word) for each in Trait])


def _problem(what: str, name: str, real: list[str]) -> str:
    return f"the {what} {name!r} can never match.{nearest(name, real)}"
