"""Installed outside the checkout, the commands work and the torch that was there is untouched."""

import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from suites.support import ROOT, command_json, regression


def run(*words, cwd):
    return subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True, check=True).stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.nightly)])
def test_an_installed_copy(source, tmp_path):
    project, folder = tmp_path / "project", tmp_path / "environment"
    shutil.copytree(ROOT / "harness", project / "harness", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "pytest_regional_harness.py"):
        shutil.copy(ROOT / name, project)
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", ".", cwd=project)
        (target,) = project.glob("dist/*.whl")
    else:
        for words in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "All"],
        ):
            run("git", *words, cwd=project)
        target = f"git+{project.as_uri()}"
    # The new environment sees this one's packages, torch among them, but not its link to the checkout.
    venv.create(folder)
    (packages,) = folder.glob("lib/*/site-packages")
    shared = {*site.getsitepackages(), *(each for each in sys.path if each.endswith("site-packages"))}
    (packages / "shared.pth").write_text("\n".join(sorted(shared)))
    python = folder / "bin" / "python"
    run(python, "-m", "pip", "install", target, cwd=tmp_path)
    assert [each.name for each in packages.glob("torch*")] == []
    assert Path(run(python, "-c", "import harness; print(harness.__file__)", cwd=tmp_path).strip()).is_relative_to(
        folder
    )
    assert "fuzz" in run(folder / "bin" / "regional-harness", "--help", cwd=tmp_path)

    options = {"cwd": tmp_path, "python": python}
    code, result = command_json(
        "check", regression("two_configs"), "--depth", "partition", "--out", "checked", **options
    )
    assert (code, result["findings"][0]["known"]) == (1, "two_configs")
    code, result = command_json("fuzz", "--seed", 0, "--programs", 6, "--workers", 1, "--entry", "make_fx", **options)
    assert (code, result["programs"]) == (0, 6)
