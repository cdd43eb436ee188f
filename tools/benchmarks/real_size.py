"""Checks at the size of real models. Each run has a process of its own and empty caches, and its children count."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

TOKENS, WIDTH = (8, 1280), 512
MARK = {"compile_with_inductor": 0}


def _block() -> tuple[Any, Any]:
    import torch

    from harness.reference import scope

    layers = torch.nn.Linear(WIDTH, 4 * WIDTH), torch.nn.GELU(), torch.nn.Linear(4 * WIDTH, WIDTH)
    model = torch.nn.Sequential(torch.nn.LayerNorm(WIDTH), scope(MARK)(torch.nn.Sequential(*layers)))
    return model, torch.randn(*TOKENS, WIDTH, requires_grad=True)


def plain_runs() -> None:
    import torch
    from torch._dynamo.backends.common import aot_autograd
    from torch.fx.passes.regional_inductor import regional_inductor

    model, x = _block()
    compiled = torch.compile(model, backend=aot_autograd(fw_compiler=regional_inductor, bw_compiler=regional_inductor))
    for run in (model, compiled):
        output = run(x)
        output.backward(torch.randn_like(output))


def check_the_block() -> None:
    import harness

    assert harness.check(*_block()).expect(forward=1, backward=1).ok


def check_distilgpt2() -> None:
    import torch
    import transformers

    import harness
    from harness.reference import scope

    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    scope(MARK)(model, "transformer.h.*.mlp")
    ids = torch.randint(50257, (2, 32), generator=torch.Generator().manual_seed(0))
    assert harness.check(model, input_ids=ids, labels=ids, use_cache=False).expect(forward=6).ok


def _cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def print_the_seconds_of(function: Callable[[], None]) -> None:
    """A tiny check has paid for the imports and the precompiled header beforehand."""
    import torch

    import harness
    from harness.reference import scope

    assert harness.check(scope(MARK)(torch.nn.Tanh()), torch.randn(4, requires_grad=True)).ok
    started = _cpu_seconds()
    function()
    print(_cpu_seconds() - started)


def _cost_of(function: str) -> tuple[float, float]:
    """CPU seconds, and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/seconds", "w+") as printed:
        environment = {**os.environ, "TMPDIR": folder, "TORCHINDUCTOR_CACHE_DIR": f"{folder}/cache"}
        environment["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        command = [sys.executable, "-c", f"from {__name__} import *; print_the_seconds_of({function})"]
        process = subprocess.Popen(command, cwd=Path(__file__).parents[2], env=environment, stdout=printed)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{function} failed")
        printed.seek(0)
        return float(printed.readlines()[-1]), usage.ru_maxrss / 1024


def against_plain_runs(arguments: argparse.Namespace) -> dict[str, float]:
    plain, check = _cost_of("plain_runs"), _cost_of("check_the_block")
    return {
        "plain_cpu_seconds": plain[0],
        "plain_megabytes": plain[1],
        "check_cpu_ratio": check[0] / plain[0],
        "check_memory_ratio": check[1] / plain[1],
    }


def pretrained(arguments: argparse.Namespace) -> dict[str, float]:
    seconds, megabytes = _cost_of("check_distilgpt2")
    return {"distilgpt2_cpu_seconds": seconds, "distilgpt2_megabytes": megabytes}
