"""Repros and markings for real models: python tools/score_models.py [NAME...]

Each of five models gets a fault in Inductor. Its repro must need only torch, have at most ten ops, fail with the fault
and pass without it. `bart` has no planted fault, and shows what `narrow` makes of a bug of torch's.
"""

import ast
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_TOKENS = "ids = architectures.tokens()['input_ids']\nfn = lambda ids: model(input_ids=ids, labels=ids).loss\n"
_CASE = """import torch
from suites.models import architectures

SETTINGS = {{"config": {{"torch._dynamo.config.skip_fwd_side_effects_in_bwd_under_checkpoint": True}}}}
{model}

def make_inputs():
    return (ids.clone(),)
"""
MODELS = {
    "gpt2": ("tanh_is_too_large", f"model = architectures.gpt2()\n{_TOKENS}"),
    "llama": ("silu_backward_is_sigmoid", f"model = architectures.llama()\n{_TOKENS}"),
    "pipeline": ("rsqrt_is_too_large", f"model = architectures.pipeline()\n{_TOKENS}"),
    "transformer": ("rsqrt_is_too_large", "fn, ids = architectures.blocks()['transformer']"),
    "resnet": ("rsqrt_is_too_large", "fn, ids = architectures.blocks()['resnet']"),
    "bart": ("harmless", f"model = architectures.bart()\n{_TOKENS}"),
}


def fails(script: str, folder: Path) -> bool:
    (folder / "script.py").write_text(script)
    return bool(
        subprocess.run([sys.executable, folder / "script.py"], cwd=ROOT, capture_output=True, check=False).returncode
    )


def about_the_repro(repro: str, fault: str, folder: Path) -> str:
    tree = ast.parse(repro)
    fn = next((each for each in tree.body if getattr(each, "name", "") == "fn"), tree)
    ops = sum(isinstance(each, ast.Assign) for each in ast.walk(fn))
    without = repro.replace(
        f"from tests.faults import {fault}", "from torch.fx.passes.regional_inductor import regional_inductor"
    )
    needs = sorted(set(re.findall(r"^\s*(?:from|import) (\w+)", without, re.MULTILINE)) - sys.stdlib_module_names)
    return f"{ops} ops, needs {needs}, fails with the fault: {fails(repro, folder)}, without: {fails(without, folder)}"


def main() -> None:
    for name in sys.argv[1:] or MODELS:
        fault, model = MODELS[name]
        with tempfile.TemporaryDirectory() as temporary:
            folder, started = Path(temporary), time.monotonic()
            (folder / "case.py").write_text(_CASE.format(model=model))
            options = ["--narrow"] * (name in ("gpt2", "bart")) + ["--pass", f"tests.faults:{fault}", "--json"]
            words = [sys.executable, "-m", "harness", "check", str(folder / "case.py"), "--out", temporary, *options]
            result = json.loads(subprocess.run(words, cwd=ROOT, stdout=subprocess.PIPE, check=False).stdout)
            print(f"{name}, {time.monotonic() - started:.0f} s: {result['cases'][0]['narrowing'] or ''}", flush=True)
            for finding in result["findings"][:1]:
                repro = Path(finding["repro"]).read_text()
                print(f"    {finding['known'] or 'new'}, {finding['suspect']}: {about_the_repro(repro, fault, folder)}")
                print(repro.partition("# The program ends here")[0].partition("def fn")[2][:1500], flush=True)


if __name__ == "__main__":
    main()
