"""The lines of torch's pass, partitioners and fuser that generated programs never run: python tools/unreached.py"""

import argparse
import ast
import os
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from harness.campaign import plan  # noqa: E402
from harness.core.settings import Flags, Job  # noqa: E402
from harness.known import lists  # noqa: E402
from harness.sandbox.sandbox import Limits, Sandbox  # noqa: E402
from harness.triage.hunt import combinations_to_avoid  # noqa: E402

FILES = (
    "fx/passes/regional_inductor.py",
    "fx/passes/regional_inductor_invoke_subgraph.py",
    "fx/passes/infra/partitioner.py",
    "fx/passes/utils/fuser_utils.py",
    "_functorch/compile_utils.py",
    "_functorch/partitioners.py",
)


def measure(jobs: list[Job]) -> Iterator[tuple[str, str, int, list[int]]]:
    """In a worker. Yields each function's file, name, number of statements and unreached lines."""
    import coverage
    import torch

    from harness.sandbox.worker import examine_each

    paths = {name: Path(torch.__file__).parent / name for name in FILES}
    recorder = coverage.Coverage(data_file=None, include=[*map(str, paths.values())], config_file=False)
    with recorder.collect():
        for _ in examine_each(jobs):
            pass
    for name, path in paths.items():
        _, statements, _, missing, _ = recorder.analysis2(str(path))
        tree = ast.parse(path.read_bytes())
        methods = [each for node in tree.body if isinstance(node, ast.ClassDef) for each in node.body]
        for function in (each for each in (*tree.body, *methods) if isinstance(each, ast.FunctionDef)):
            body = range(function.body[0].lineno, (function.end_lineno or 0) + 1)
            yield name, function.name, sum(line in body for line in statements), [n for n in missing if n in body]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    os.chdir(ROOT)
    with Sandbox(Limits(seconds=60)) as sandbox:
        avoid = combinations_to_avoid(lists.builtin(), sandbox.torch_version)
        batches = plan.Plan(arguments.seed, Flags(depth="partition"), avoid).batches(stop=arguments.programs)
        functions = list(sandbox.run("tools.unreached:measure", [each.job for batch in batches for each in batch]))
    for file in FILES:
        rows = [row[1:] for row in functions if row[0] == file]
        total, missed = sum(count for _, count, _ in rows), sum(len(lines) for *_, lines in rows)
        print(f"{file}: {total - missed} of {total} statements reached")
        for name, count, lines in (row for row in rows if row[2]):
            print(f"    {name}: {'never called' if len(lines) == count else ' '.join(map(str, lines))}")


if __name__ == "__main__":
    main()
