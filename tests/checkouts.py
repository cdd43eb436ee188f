"""A stand-in for a source checkout of torch: links to the installed one, and a few files of its own under git."""

import os
import subprocess
from pathlib import Path

import torch

INSTALLED = Path(torch.__file__).parent
THE_PASS = "fx/passes/regional_inductor.py"


class Checkout:
    """Put `environment` round a command to make it import this torch."""

    def __init__(self, folder, *editable, version=None):
        self.folder, self.torch = folder, folder / "torch"
        for name in ("__init__.py", "version.py", *editable):
            self._copy(Path(name))
        if version:
            self.replace("version.py", torch.__version__, version)
        self._git("init", "-q")
        self._git("add", "torch/__init__.py", *(f"torch/{name}" for name in editable))
        self.commit()

    @property
    def environment(self):
        path = os.pathsep.join(filter(None, [str(self.folder), os.environ.get("PYTHONPATH")]))
        return {**os.environ, "PYTHONPATH": path}

    def replace(self, name, old, new):
        text = (self.torch / name).read_text()
        assert old in text, f"{name} has no {old!r}"
        (self.torch / name).write_text(text.replace(old, new))

    def commit(self):
        self._git("-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qam", "edit")

    def _copy(self, name):
        for parent in reversed(name.parents):
            folder = self.torch / parent
            if folder.is_symlink():
                folder.unlink()
            if not folder.exists():
                folder.mkdir(parents=True)
                for child in set((INSTALLED / parent).iterdir()) - {INSTALLED / parent / "__pycache__"}:
                    (folder / child.name).symlink_to(child)
        (self.torch / name).unlink()
        (self.torch / name).write_bytes((INSTALLED / name).read_bytes())

    def _git(self, *words):
        subprocess.run(["git", "-C", self.folder, *words], check=True)
