"""The command line. It imports little, so that `--help` answers at once."""

import argparse
import importlib
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.names import DEPTHS, ENTRIES
from harness.core.settings import KERNELS, TORCH_PASSES, Flags

INTERRUPTED = 130
# Flag, field of Flags, argparse's options. The pytest plugin has the same flags.
RUN_OPTIONS: list[tuple[str, str, dict[str, Any]]] = [
    ("--pass", "compiler", {"metavar": "MODULE:NAME", "help": "any (gm, example_inputs) compiler; default: torch's"}),
    ("--entry", "entry", {"metavar": "ENTRY", "help": f"{', '.join(ENTRIES)}, or your tracer as MODULE:NAME"}),
    ("--partitioner", "partitioner", {"metavar": "default|min_cut|MODULE:NAME", "help": "AOTAutograd's partitioner"}),
    ("--depth", "depth", {"choices": DEPTHS, "help": "no pass, the pass with regions left uncompiled, or everything"}),
    ("--device", "device", {"help": "where tensors live; default: cpu"}),
    ("--marking", "marking", {"choices": tuple(TORCH_PASSES), "help": "what asks the pass for a region"}),
    ("--ranks", "ranks", {"metavar": "N", "help": "run each case in N processes, joined by gloo"}),
    ("--kernels", "kernels", {"choices": KERNELS, "help": "Inductor's code generator; Triton's needs no GPU"}),
]


def flags_of(arguments: argparse.Namespace) -> Flags:
    return Flags(**{field: getattr(arguments, field) for _, field, _ in RUN_OPTIONS})


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < float("inf"):
            raise argparse.ArgumentTypeError(f"must be above zero, not {text}")
        return value

    return number


def parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    for flag, field, options in RUN_OPTIONS:
        common.add_argument(flag, dest=field, **options)
    common.add_argument("--json", action="store_true", help="print one JSON object")
    common.add_argument(
        "--no-known", action="store_true", help="treat known findings as new, and do not steer round them"
    )
    common.add_argument(
        "--timeout",
        type=_positive(float),
        metavar="S",
        help="seconds without progress that make a hang (fuzz: 10; otherwise 30)",
    )
    common.add_argument(
        "--memory",
        type=_positive(int),
        metavar="MB",
        help="what a worker may use (fuzz: 3072; otherwise half the machine's)",
    )
    common.add_argument("--junit", type=Path, metavar="FILE", help="write JUnit XML too")
    common.add_argument("--verbose", action="store_true", help="show what the workers print")

    top = argparse.ArgumentParser(
        prog="regional-harness", description="Test PyTorch's regional Inductor compilation against eager."
    )
    commands = top.add_subparsers(dest="command", required=True)

    check = commands.add_parser("check", parents=[common], help="apply every rule to case files")
    check.add_argument("cases", nargs="+", metavar="CASE.py")
    check.add_argument("--out", type=Path, metavar="DIR", help="write report.html, and a repro for each finding")
    check.add_argument("--narrow", action="store_true", help="find what to leave unmarked so that the case holds")
    check.add_argument("--explain", action="store_true", help="list each region's lines, and why regions are apart")

    fuzz = commands.add_parser("fuzz", parents=[common], help="search generated programs for new findings")
    fuzz.add_argument("--seed", type=int, metavar="N", help="default: a random one, or that of the campaign in --out")
    fuzz.add_argument(
        "--seconds", type=_positive(float), metavar="S", help="how long to run (60, unless --programs is given)"
    )
    fuzz.add_argument("--programs", type=_positive(int), metavar="N", help="how many programs the campaign has in all")
    fuzz.add_argument("--workers", type=_positive(int), metavar="N", help="default: one for each core")
    fuzz.add_argument(
        "--out", type=Path, metavar="DIR", help="the campaign's folder, resumed if it has one (harness-out/DATE)"
    )
    fuzz.add_argument("--max-findings", type=_positive(int), metavar="N", help="stop after this many new findings")
    fuzz.add_argument("--max-ops", type=_positive(int), metavar="N", help="start no statement after this many ops (40)")
    fuzz.add_argument(
        "--corpus",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="twist these cases too, and add new findings to the first such folder",
    )
    fuzz.add_argument(
        "--history",
        type=Path,
        metavar="DIR",
        help="keep new findings here, and fail only for one that no earlier campaign kept; it is a corpus too",
    )
    fuzz.add_argument(
        "--source",
        action="append",
        default=[],
        metavar="NAME=WEIGHT",
        help="another weight for a source of programs, such as motifs=0; the usual ones add up to 100",
    )
    fuzz.add_argument("--scheduler", metavar="ADDRESS", help="run the programs on this Dask cluster")

    for command in (check, fuzz):
        command.add_argument(
            "--base",
            metavar="X",
            help="fail only on what this torch lacks: an interpreter, a virtual environment or a git revision",
        )

    diff = commands.add_parser(
        "diff",
        parents=[common],
        help="compare two versions of torch",
        usage="%(prog)s [options] (OLD NEW | --save DIR | --against DIR) [CASE.py ...]",
    )
    diff.add_argument(
        "words",
        nargs="*",
        metavar="OLD NEW CASE.py",
        help="OLD and NEW are interpreters or virtual environments; --save and --against use this one, or one other",
    )
    stored = diff.add_mutually_exclusive_group()
    stored.add_argument("--save", type=Path, metavar="DIR", help="record this torch's verdicts")
    stored.add_argument("--against", type=Path, metavar="DIR", help="compare this torch with those recorded")
    diff.add_argument("--out", type=Path, metavar="DIR", help="write report.html, and a repro for what broke")
    diff.add_argument("--seed", type=int, metavar="N", help="compare generated programs too")
    diff.add_argument("--programs", type=_positive(int), default=100, metavar="N", help="how many, with --seed (100)")

    promote = commands.add_parser("promote", help="add a repro to the regression suite, with its golden")
    promote.add_argument("repro", type=Path, metavar="REPRO.py")
    promote.add_argument("--name", help="the regression's name")
    promote.add_argument(
        "--style",
        choices=("suite", "torch"),
        default="suite",
        help="torch: write nothing, and print a test method for torch's test_regional_inductor.py",
    )
    promote.add_argument("--known", action="store_true", help="register its findings as a known finding too")
    promote.add_argument("--root", type=Path, default=Path(), metavar="DIR", help="the project that holds suites/ (.)")
    for flag, field, options in RUN_OPTIONS:
        promote.add_argument(flag, dest=field, **options)

    known = commands.add_parser("known", help="show which of torch's listed bugs this torch has")
    known.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    known.add_argument("--json", action="store_true", help="print one JSON object")
    recorded = known.add_mutually_exclusive_group()
    recorded.add_argument("--fixed", nargs="+", metavar="NAME", help="record that this torch has fixed it")
    recorded.add_argument(
        "--reviewed", nargs="+", metavar="NAME", help="record that its antidote hides nothing in the edited source"
    )
    known.add_argument("--root", type=Path, default=Path(), metavar="DIR", help="the clone of this project (.)")
    return top


def main(argv: Sequence[str] | None = None) -> int:
    top = parser()
    arguments, rest = top.parse_known_args(argv)
    if arguments.command == "diff" and not any(word.startswith("-") for word in rest):
        arguments.words += rest  # argparse takes only the first run of them
    elif rest:
        top.error(f"unrecognized arguments: {' '.join(rest)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"regional-harness: warning: {message}\n"
    try:
        return importlib.import_module(f"harness.commands.{arguments.command}").run(arguments)
    except UsageError as error:
        print(f"regional-harness: error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print("regional-harness: interrupted", file=sys.stderr)
        return INTERRUPTED
