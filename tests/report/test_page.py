"""The HTML report, in a real browser."""

import re
import shutil
from unittest import mock

import pytest
import torch
from torch import nn
from torch.fx.traceback import annotate

import harness
from harness.core.campaigns import Group, Progress
from harness.core.settings import Flags
from harness.report.page import campaign_page
from suites.support import regression

HOSTILE = "</pre></text><script>document.title='ran'</script><img src=x>\\N &amp;"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    case = tmp_path_factory.mktemp("page") / "case.py"
    case.write_text((regression("one_region")).read_text().replace('": 0}', f'": 0, "name": {HOSTILE!r}}}'))
    report = harness.check_case(case, compiler="tests.faults:compiles_everything", depth="partition")
    group = Group(HOSTILE, "", [], report.findings[0], report.verdict, report.source, 4, 0, 0)
    pairs = {"ids ids": 12, "ids views": 3, "views views": 120, "wide wide": 1}
    return campaign_page(Progress(0, Flags(), "2.13.0", pairs=pairs), [group])


def test_it_draws_regions_and_misplaced_ops_and_fetches_nothing(page):
    assert page.count("<svg") == 2 and page.count(">region 0<") == 2 and 'fill="#ffd9d6"' in page
    assert 'title="ids and views: 3"' in page
    assert not re.search(r"<script|<img|https?:|url\(|@import", page)


@pytest.fixture
def show(tmp_path):
    """Opens a page in Chromium."""
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the extra `dev`")
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=["--disable-quic"])
        tab = browser.new_page(viewport={"width": 1280, "height": 900})

        def opened(text):
            (tmp_path / "report.html").write_text(text, encoding="utf-8")
            tab.goto((tmp_path / "report.html").as_uri())
            return tab

        yield opened
        browser.close()


def test_a_users_text_stays_text_in_chromium(page, show):
    tab = show(page)
    assert tab.title() == "regional-harness report"
    assert (tab.locator("svg").count(), tab.locator("img, script").count()) == (2, 0)
    assert HOSTILE in tab.locator("h2").first.inner_text()


class Layer(nn.Module):
    def __init__(self, marked):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(8), nn.Linear(8, 16), nn.Linear(16, 8)
        self.marks = {"compile_with_inductor": 0} if marked else {}

    def forward(self, x):
        hidden = self.up(self.norm(x))
        with annotate(self.marks):
            hidden = torch.tanh(hidden) * 2  # <b>bold?</b>
        return x + self.down(hidden)


def test_a_dozen_layers_fit_one_screen_and_a_region_opens_to_its_code(show, tmp_path):
    model = nn.Sequential()
    model.layers = nn.Sequential(*(Layer(marked=number != 8) for number in range(12)))
    with mock.patch("harness.examine.other_ways", return_value={}):
        harness.check(model, torch.randn(4, 8, requires_grad=True)).save_html(tmp_path / "model.html")
    tab = show((tmp_path / "model.html").read_text(encoding="utf-8"))
    assert tab.evaluate("document.documentElement.scrollHeight") <= 900
    rows = [" ".join(each.split()) for each in tab.locator("summary.line:visible").all_inner_texts()]
    layers = [row for row in rows if row[0].isdigit()]
    assert [re.sub(r" \d+ \d+% \d+%$", "", row) for row in layers] == [
        "0 to 7 \u00d7 8 alike",
        "8",
        "9 to 10 \u00d7 2 alike",
        "11",  # torch moves every layer's `detach` into this one's region
    ]
    assert [row.endswith(" 0% 100%") for row in layers] == [False, True, False, False]

    region = tab.locator(".region").first
    assert not region.locator(".lines").is_visible()
    region.locator("summary").first.click()
    assert "torch.tanh(hidden) * 2  # <b>bold?</b>" in region.locator(".lines").inner_text()
    region.get_by_text("Generated code").click()
    assert region.locator(".code").is_visible() and 'extern "C"' in region.locator(".code").inner_text()
