"""Running a script in a sandbox's worker, which has torch imported already."""

import contextlib
import io
import runpy


def run(path):
    """Yields its exit code and what it printed."""
    printed, code = io.StringIO(), 0
    try:
        with contextlib.redirect_stdout(printed):
            runpy.run_path(path, run_name="__main__")
    except SystemExit as end:
        code = end.code
    except Exception as error:
        code = 1
        printed.write(f"raised {error!r}")
    yield code, printed.getvalue()
