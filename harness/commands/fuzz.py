"""`regional-harness fuzz`"""

import argparse
import contextlib
import os
import random
import re
import sys
import time
import warnings
from pathlib import Path

from tqdm import tqdm

from harness.campaign import corpus, history
from harness.campaign.campaign import Budget, Campaign
from harness.campaign.cluster import ClusterPool
from harness.campaign.pool import LocalPool
from harness.campaign.sources import SOURCES
from harness.campaign.store import Store
from harness.cli import INTERRUPTED, flags_of
from harness.commands.common import cores, junit, known_findings, limits_of, show
from harness.core.campaigns import Group, Progress
from harness.core.errors import UsageError
from harness.core.settings import resolve
from harness.core.validation import one_of
from harness.generate.programs import MAX_OPS
from harness.report.as_json import campaign_json
from harness.report.junit import TestCase, require_free
from harness.report.page import campaign_page
from harness.report.terminal import campaign_text, finding_text
from harness.sandbox.sandbox import Limits
from harness.triage.base import base_named
from harness.triage.lab import Lab


def run(arguments: argparse.Namespace) -> int:
    started = time.monotonic()
    flags, known, limits = flags_of(arguments), known_findings(arguments), limits_of(arguments, Limits())
    resolve({}, flags)
    require_free(arguments.junit)
    weights = _weights(arguments.source)
    budget = Budget(
        arguments.seconds or (None if arguments.programs else 60), arguments.programs, arguments.max_findings
    )
    folder = arguments.out or Path("harness-out", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")
    histories = [arguments.history] if arguments.history else []
    stopped: BaseException | None = None
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(contextlib.closing(Store(folder)))
        saved, groups = store.load()
        pool: LocalPool | ClusterPool
        if arguments.scheduler:
            pool = ClusterPool(arguments.scheduler, limits, flags.device)
        else:
            pool = LocalPool(arguments.workers or cores(), limits, flags.device, arguments.verbose)
        stack.callback(pool.close)
        seed = arguments.seed
        if seed is None:
            seed = saved.seed if saved else random.randrange(10**6)
        version, max_ops = pool.sandboxes[0].torch_version, arguments.max_ops or MAX_OPS
        asked = Progress(seed, flags, version, not arguments.no_known, max_ops, uses_antidotes=True, weights=weights)
        asked.digests = Lab.of(pool.sandboxes[0]).ask("harness.campaign.subject:digests_of", flags)
        base = stack.enter_context(base_named(arguments.base, pool.sandboxes[0], flags.device, known))
        asked.commit, asked.base = pool.sandboxes[0].build.commit, str(base or "")
        if not saved:
            asked.corpus = [case for folders in (arguments.corpus, histories) for case in corpus.read(folders)]
            groups += [group for each in histories for group in history.groups_in(each)]
        progress = _resumed(saved, asked, folder)
        campaign = Campaign(pool, store, progress, groups, known, base)
        # With disable=None the display is quiet unless standard error is a terminal.
        with tqdm(total=budget.programs, initial=progress.programs, unit=" programs", disable=None, leave=False) as bar:

            def update() -> None:
                new = len(campaign.unknown)
                bar.set_postfix_str(f"{new} new findings, {len(groups) - new} known", refresh=False)
                bar.update(progress.programs - bar.n)

            try:
                campaign.run(budget, started, update)
            except (KeyboardInterrupt, UsageError) as error:
                stopped = error
    if progress.programs > progress.discarded:
        for each in (*arguments.corpus[:1], *histories):
            corpus.add(each, campaign.unknown)
        for each in histories:
            history.add(each, campaign.unknown)
        groups = [each for each in groups if each.count or not each.is_from_history]
        page = store.out.write("report.html", campaign_page(progress, groups))
        text = f"{campaign_text(progress, groups)}\nReport: {page}"
        cases = _test_cases(progress, groups)
        junit(arguments, cases, {}, torch=version, commit=asked.commit, base=asked.base)
        show(arguments, text, campaign_json(progress, groups, str(store.folder)))
    elif not stopped:
        cause = f" The last was discarded: {progress.last_discard}" if progress.discarded else " Give it more time."
        raise UsageError(f"No program was checked.{cause}")
    if isinstance(stopped, UsageError):
        raise stopped
    if progress.discarded > max(2, progress.programs // 4) and not campaign.unknown:
        raise UsageError(
            f"{progress.discarded} of {progress.programs} programs could not be checked, so this says little."
        )
    if stopped:
        print(f"Interrupted. Run again with --out {folder} to resume.", file=sys.stderr)
    return 1 if campaign.unknown else INTERRUPTED if stopped else 0


def _weights(given: list[str]) -> dict[str, float]:
    weights = {}
    for name, _, weight in (each.partition("=") for each in given):
        if not re.fullmatch(r"\d{1,6}(\.\d+)?", weight):
            raise UsageError(f"--source takes NAME=WEIGHT, with a weight such as 0 or 2.5, not {name}={weight}.")
        weights[one_of("source", name, list(SOURCES))] = float(weight)
    return weights


def _test_cases(progress: Progress, groups: list[Group]) -> list[TestCase]:
    cases = [TestCase(f"{progress.programs} programs of seed {progress.seed}")]
    for group in groups:
        text = f"{finding_text(group.finding)}\n\n{group.source}"
        cases.append(TestCase(group.name, "failure" if group.fails_the_run else "skipped", text))
    return cases


def _resumed(saved: Progress | None, asked: Progress, folder: Path) -> Progress:
    names = {
        "seed": "seed",
        "flags": "flags",
        "torch_version": "torch",
        "uses_known": "known findings on",
        "max_ops": "--max-ops",
        "base": "--base",
        "weights": "--source",
    }
    if saved is None:
        return asked
    for key, name in names.items():
        before, now = (getattr(each, key) for each in (saved, asked))
        if before != now:
            if key == "flags":
                before, now = (" ".join(each.arguments()) for each in (before, now))
            before, now = (str(each) or "none" for each in (before, now))
            raise UsageError(f"{folder} holds a campaign with {name}: {before}, not {now}. Choose another --out.")
    for name, digest in saved.digests.items():
        if digest != asked.digests.get(name):
            raise UsageError(f"The code of {name} has changed since the campaign in {folder}. Choose another --out.")
    if not saved.digests:
        warnings.warn(f"{folder} does not say which code it tested, so that may have changed since.", stacklevel=1)
        saved.digests = asked.digests
    return saved
