"""Score the main job on mutants of torch's real pass: python tools/score_mutants.py [NUMBER...]

It needs the extra `mutation`. Each of Cosmic Ray's operators is applied wherever it fits in the two files, outside
annotations and decorators' arguments. The main job then runs on a stand-in for a checkout that has that one edit.
"""

import argparse
import ast
import difflib
import random
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.checkouts import INSTALLED, THE_PASS, Checkout  # noqa: E402

FILES = (THE_PASS, "fx/passes/utils/fuser_utils.py")


@dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    source: str
    change: str


def mutants_of(file: str) -> Iterator[Mutant]:
    """Of the many replacements for one operator, one is taken at random."""
    from cosmic_ray import plugins
    from cosmic_ray.ast import ast_nodes, get_ast
    from cosmic_ray.mutating import mutate_code

    original = (INSTALLED / file).read_text()
    nodes = list(ast_nodes(get_ast(original)))
    choices: dict[tuple[tuple[int, int], str], list[tuple[Any, int]]] = {}
    for name in sorted(plugins.operator_names()):
        if not (kind := plugins.get_operator(name)).arguments():
            places = (start for node in nodes for start, _ in kind().mutation_positions(node))
            for occurrence, place in enumerate(places):
                choices.setdefault((place, name.partition("_")[0]), []).append((kind(), occurrence))
    for key in sorted(choices):
        source = mutate_code(original, *random.Random(str(key)).choice(choices[key]))
        if _behaviour_of(source) not in (None, _behaviour_of(original)):
            changed = list(difflib.unified_diff(original.split("\n"), source.split("\n"), n=0))[3:]
            yield Mutant(file, key[0][0], source, " ".join(" ".join(changed).split()))


def _behaviour_of(source: str) -> str | None:
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return None
    for node in ast.walk(tree):
        if hasattr(node, "annotation"):
            node.annotation = ast.Constant(None)
        if isinstance(node, ast.FunctionDef):
            node.returns = None
            node.decorator_list = [each for each in node.decorator_list if "compatibility" not in ast.unparse(each)]
    return ast.dump(tree)


def first_red_test(words: list[str], checkout: Checkout, folder: Path) -> str:
    command = [sys.executable, "-m", "pytest", "-x", "-q", "--tb=no", "-rfE", "-p", "no:cacheprovider", *words]
    done = subprocess.run(command, cwd=folder, env=checkout.environment, capture_output=True, text=True, check=False)
    if done.returncode in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.NO_TESTS_COLLECTED):
        sys.exit(f"No test ran, which kills no mutant:\n{done.stderr}")
    failed = re.search(r"^(?:FAILED|ERROR) (\S+)", done.stdout, re.MULTILINE)
    return failed[1] if failed else f"exit {done.returncode}" if done.returncode else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("numbers", nargs="*", type=int, metavar="NUMBER", help="default: all")
    parser.add_argument("--list", action="store_true", help="print the mutants, and run nothing")
    parser.add_argument("--ours", default="suites/ -n auto", help="pytest's arguments for the main job")
    parser.add_argument("--theirs", help="pytest's arguments for torch's own tests, which then run too")
    arguments = parser.parse_args()
    mutants = [each for file in FILES for each in mutants_of(file)]
    jobs = {"ours": (arguments.ours, ROOT), "theirs": (arguments.theirs, Path.cwd())}
    for number in arguments.numbers or range(len(mutants)):
        mutant = mutants[number]
        print(f"{number} {Path(mutant.file).name}:{mutant.line} {mutant.change}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            for side, (words, where) in jobs.items():
                if words and not arguments.list:
                    checkout, started = Checkout(Path(folder, side), mutant.file), time.monotonic()
                    (checkout.torch / mutant.file).write_text(mutant.source)
                    red = first_red_test(shlex.split(words), checkout, where)
                    print(f"    {side}: {red or 'SURVIVED'} ({time.monotonic() - started:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
