"""Running a script in a sandbox's worker, which has torch imported already."""

import contextlib
import io
import runpy
import sys
from unittest import mock


def run(path, with_the_harness=False):
    """Yields its exit code and what it printed."""
    printed, code = io.StringIO(), 0
    ours = [name for name in sys.modules if name.partition(".")[0] == "harness"]
    hidden = {} if with_the_harness else dict.fromkeys(ours)
    try:
        with contextlib.redirect_stdout(printed), mock.patch.dict(sys.modules, hidden):
            runpy.run_path(path, run_name="__main__")
    except SystemExit as end:
        code = end.code
    except Exception as error:
        code = 1
        printed.write(f"raised {error!r}")
    yield code, printed.getvalue()
