"""What an earlier release wrote still opens. The files in stored/ are never rewritten."""

import contextlib
import shutil

import pytest

from harness.campaign.store import Store
from harness.core.errors import UsageError
from harness.report.as_json import campaign_json
from harness.report.page import campaign_page
from suites.support import ROOT


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "tests" / "release" / "stored" / "campaign-1", tmp_path / "campaign")


def test_a_campaign_of_format_1(folder):
    with contextlib.closing(Store(folder)) as store:
        progress, groups = store.load()
        store.save_group(groups[0])
    result = campaign_json(progress, groups, str(folder))
    assert (result["programs"], result["seed"], progress.flags.entry) == (3, 1, "make_fx")
    assert [(each["check"], each["stage"], each["ops"]) for each in result["findings"]] == [("placement", "pass", 1)]
    assert groups[0].name in campaign_page(progress, groups)
    assert groups[0].source in (folder / "findings" / groups[0].name / "repro.py").read_text()


def test_a_campaign_of_a_later_format_is_refused_and_left_alone(folder):
    later = (folder / "campaign.json").read_text().replace('"format": 1', '"format": 2')
    (folder / "campaign.json").write_text(later)
    with contextlib.closing(Store(folder)) as store, pytest.raises(UsageError, match="has format 2"):
        store.load()
    assert (folder / "campaign.json").read_text() == later
