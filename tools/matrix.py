"""Run the suite on each torch, in its own environment: python tools/matrix.py [VERSION...] [-- PYTEST ARGS]"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Outwards from 2.13, so that accepting goldens writes only what differs from the version before.
VERSIONS = ["2.13.0", "2.12.0", "2.11.0", "2.14.1", "2.15.0", "2.16.0"]


def environment_for(version: str) -> Path:
    folder = ROOT / ".venvs" / f"torch-{version}"
    python, uv = folder / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, str(folder)], check=True)
    # Where Python may not write bytecode, every worker would otherwise compile torch's source again.
    wanted = [f"torch=={version}", "--editable", ".[models]", "--constraint", "constraints.txt", "--compile-bytecode"]
    subprocess.run([*uv, "pip", "install", "--python", str(python), *wanted], cwd=ROOT, check=True)
    return python


def main() -> int:
    words = sys.argv[1:]
    versions, extra = (words[: words.index("--")], words[words.index("--") + 1 :]) if "--" in words else (words, [])
    if {"-h", "--help"} & set(versions):
        print(__doc__)
        return 0
    codes = {}
    for version in versions or VERSIONS:
        command = [str(environment_for(version)), "-m", "pytest", "-n", "auto", *extra]
        codes[version] = subprocess.run(command, cwd=ROOT, check=False).returncode
    for version, code in codes.items():
        print(f"torch {version}: {'FAILED' if code else 'passed'}")
    return int(any(codes.values()))


if __name__ == "__main__":
    sys.exit(main())
