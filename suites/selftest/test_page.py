"""The HTML report, in a real browser."""

import os
import re
import shutil
import subprocess

import pytest

import harness
from harness.core.campaigns import Group, Progress
from harness.core.settings import Flags
from harness.report.page import campaign_page
from suites.support import REGRESSIONS

HOSTILE = "</pre></text><script>document.title='ran'</script><img src=x>\\N &amp;"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    case = tmp_path_factory.mktemp("page") / "case.py"
    case.write_text((REGRESSIONS / "one_region.py").read_text().replace('": 0}', f'": 0, "name": {HOSTILE!r}}}'))
    report = harness.check_case(case, compiler="tools.faults:compiles_everything", depth="partition")
    group = Group(HOSTILE, "", [], report.findings[0], report.verdict, report.source, 4, 0, 0)
    pairs = {"ids ids": 12, "ids views": 3, "views views": 120, "wide wide": 1}
    return campaign_page(Progress(0, Flags(), "2.13.0", pairs=pairs), [group])


def test_it_draws_regions_and_misplaced_ops_and_fetches_nothing(page):
    assert page.count("<svg") == 2 and page.count(">region 0<") == 2 and 'fill="#ffd9d6"' in page
    assert 'title="ids and views: 3"' in page
    assert not re.search(r"<script|<img|https?:|url\(|@import", page)


def test_in_chromium(page, tmp_path):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None:
        pytest.skip("needs Chromium on the PATH")
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    quiet = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-sync"]
    quiet += [
        "--disable-component-update",
        f"--user-data-dir={tmp_path / 'profile'}",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    words = [browser, "--headless", *quiet, "--dump-dom", (tmp_path / "report.html").as_uri()]
    dom = subprocess.run(words, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>regional-harness report</title>" in dom and dom.count("<svg") == 2
    assert "&lt;script&gt;document.title" in dom and "<img src" not in re.sub(r'"[^"]*"', "", dom)
