"""Which torch a worker runs, and an earlier revision of it if that is a git checkout."""

import functools
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import UsageError

# What the libraries are built from. Some of that is generated, from templates and tables.
_NATIVE = re.compile(
    r"\.(c|cc|cpp|cu|cuh|h|hpp|m|mm|metal|hip|cmake|so)$|(^|/)CMakeLists\.txt$|^(aten|c10|third_party|tools/autograd)/"
)
_NOT_BUILT = re.compile(r"^(test|benchmarks|docs)/|(^|/)_inductor/")


@dataclass(frozen=True)
class Build:
    version: str
    folder: str  # of the package
    built_from: str  # a commit

    @functools.cached_property
    def root(self) -> Path | None:
        """Of its checkout. A virtual environment may lie in some other project's."""
        try:
            _git(self.folder, "ls-files", "--error-unmatch", "__init__.py")
            return Path(_git(self.folder, "rev-parse", "--show-toplevel").strip())
        except UsageError:
            return None

    @functools.cached_property
    def commit(self) -> str:
        """A checkout's version names the commit that was built, and its Python files may have moved on since."""
        if not self.root:
            return self.built_from[:10]
        has_edits = _git(self.root, "status", "--porcelain", "--untracked-files=no")
        return _git(self.root, "rev-parse", "--short=10", "HEAD").strip() + ("-dirty" if has_edits else "")


def lay_out_revision(build: Build, revision: str, folder: Path) -> str:
    """Fills a folder to import from: the revision's Python files, and links to all else. Returns its commit."""
    if not build.root:
        raise UsageError(
            f"--base {revision} is no interpreter and no virtual environment, "
            f"and {build.folder} is in no git checkout of which it could be a revision."
        )
    try:
        commit = _git(build.root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").strip()
    except UsageError:
        raise UsageError(
            f"--base {revision} is no interpreter, no virtual environment and no revision of {build.root}."
        ) from None
    changed = _git(build.root, "diff", "--name-only", "--no-renames", "-z", commit, "--").split("\0")[:-1]
    if native := [each for each in changed if _NATIVE.search(each) and not _NOT_BUILT.search(each)]:
        raise UsageError(
            f"--base {revision} differs in native sources, such as {native[0]}, so it cannot use the libraries that "
            "are built now. Build it in another environment, and give that."
        )
    packages, files = Path(build.folder).resolve().parent, folder / "files"
    index = {"GIT_INDEX_FILE": str(folder / "index")}
    _git(build.root, "read-tree", commit, **index)
    then = set(_git(build.root, "ls-files", "-z", **index).split("\0")).intersection(changed)
    _git(build.root, "checkout-index", f"--prefix={files}/", "-z", "--stdin", given="\0".join(then), **index)
    replaced = {build.root / each: files / each for each in changed}
    for package in ("torch", "torchgen", "functorch"):
        _link(packages / package, folder / package, replaced)
    return commit[:10]


def _link(now: Path, place: Path, replaced: dict[Path, Path]) -> None:
    """Only the folders that hold a changed file are made anew."""
    inside = {now / each.relative_to(now).parts[0] for each in replaced if now in each.parents}
    if inside:
        place.mkdir()
        for child in inside.union(now.glob("*")) - {now / "__pycache__"}:
            _link(child, place / child.name, replaced)
    elif (target := replaced.get(now, now)).exists():
        place.symlink_to(target)


def _git(folder: Path | str, *words: str, given: str = "", **variables: str) -> str:
    environment = {**os.environ, "GIT_OPTIONAL_LOCKS": "0", **variables}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *words], input=given, env=environment, capture_output=True, text=True, check=False
        )
    except OSError as error:
        raise UsageError(f"Cannot run git: {error.strerror}.") from None
    if done.returncode:
        raise UsageError(f"git {words[0]} failed in {folder}: {done.stderr.strip()}")
    return done.stdout
