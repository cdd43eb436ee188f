"""Write harness/generate/catalog.json from torch's OpInfo and ModuleInfo databases: python tools/catalog.py

Each sample becomes one call as source, and a recipe for each tensor. So programs and repros need none of torch's
test code, and the generator needs no torch.
"""

import json
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch.overrides import TorchFunctionMode, resolve_name
from torch.utils._pytree import tree_leaves

CATALOG = Path(__file__).resolve().parents[1] / "harness" / "generate" / "catalog.json"
DTYPES = ("float32", "float64", "bfloat16", "float16", "int64", "int32", "bool")
SAMPLES = 3  # kept of each entry
MOST_ELEMENTS, MOST_WRITTEN_OUT = 1200, 64
NAMESPACE = {"torch": torch, "F": torch.nn.functional}


class Unwritable(Exception):
    """Why a sample cannot be a case."""


class Calls(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.made: list[tuple[Any, Any, Any]] = []

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if any(map(torch.is_tensor, tree_leaves(result))):
            self.made.append((function, args, kwargs or {}))
        return result


def source_of(value: Any, tensors: list[torch.Tensor]) -> str:
    if torch.is_tensor(value):
        tensors.append(value)
        return f"{{{len(tensors) - 1}}}"
    if isinstance(value, list | tuple):
        items = ", ".join(source_of(each, tensors) for each in value)
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' if len(value) == 1 else ''})"
    if isinstance(value, float) and not -1e308 < value < 1e308:
        return f'float("{value}")'
    if isinstance(value, slice):
        return f"slice{source_of((value.start, value.stop, value.step), tensors)}"
    if isinstance(value, str | torch.device):
        return json.dumps(str(value))
    if (
        isinstance(value, torch.dtype | torch.memory_format | torch.layout | int | float | complex | None)
        or value is ...
    ):
        return repr(value)
    raise Unwritable(f"it takes a {type(value).__name__}")


def arguments_of(args: Any, kwargs: Any, tensors: list[torch.Tensor]) -> str:
    given = {
        key: value for key, value in kwargs.items() if key not in ("device", "requires_grad") and value is not None
    }
    words = [source_of(each, tensors) for each in args]
    return ", ".join(words + [f"{key}={source_of(value, tensors)}" for key, value in given.items()])


def call_of(function: Any, args: Any, kwargs: Any, tensors: list[torch.Tensor]) -> str:
    name = str(function) if isinstance(function, torch._ops.OpOverloadPacket) else resolve_name(function)
    owner = "torch.masked" if getattr(function, "__module__", None) == "torch.masked._ops" else "torch"
    name = name or f"{owner}.{getattr(function, '__name__', '')}"
    if name.startswith("aten."):
        name = f"torch.ops.{name}"
    if name.endswith(".__get__"):
        return f"{source_of(args[0], tensors)}.{name.split('.')[-2]}"
    if name.startswith("torch.Tensor."):
        receiver = source_of(args[0], tensors)
        return f"{receiver}.{name.rpartition('.')[2]}({arguments_of(args[1:], kwargs, tensors)})"
    return f"{name.replace('torch.nn.functional.', 'F.')}({arguments_of(args, kwargs, tensors)})"


def operand_of(tensor: torch.Tensor, main: torch.dtype, drawn: bool) -> dict[str, Any]:
    """Its source has `{dtype}` for the type that is swept. An index, or a special matrix, is written out."""
    if tensor.layout != torch.strided or tensor.numel() > MOST_ELEMENTS:
        raise Unwritable("its tensors are sparse" if tensor.layout != torch.strided else "its tensors are large")
    own = str(tensor.dtype).removeprefix("torch.")
    dtype, shape = "{dtype}" if tensor.dtype == main else own, list(tensor.shape)
    if tensor.is_complex() and drawn:
        source = f"torch.randn({shape}, dtype=torch.{own})"
    elif not tensor.numel():
        source = f"torch.zeros({shape}, dtype=torch.{dtype})"
    elif tensor.is_floating_point() and drawn and tensor.isfinite().all():
        low, high = (round(float(each), 2) for each in tensor.aminmax())
        source = f"torch.empty({shape}).uniform_({low}, {high}).to(torch.{dtype})"
    elif tensor.numel() <= MOST_WRITTEN_OUT and not tensor.is_complex() and tensor.isfinite().all():
        values = tensor.double().round(decimals=4) if tensor.is_floating_point() else tensor
        source = f"torch.tensor({values.tolist()}).to(torch.{dtype})"
    elif not (tensor.is_floating_point() or tensor.is_complex()):
        source = f"torch.randint({int(tensor.min())}, {int(tensor.max()) + 1}, {shape}).to(torch.{dtype})"
    else:
        raise Unwritable("its tensors are special and large")
    return {"shape": shape, "dtype": dtype, "source": source, "grad": tensor.requires_grad}


def run(sample: dict[str, Any], dtype: str, seed: int = 0) -> list[Any]:
    torch.manual_seed(seed)
    operands = []
    for each in sample["operands"]:
        tensor = eval(each["source"].format(dtype=dtype), NAMESPACE)
        operands.append(tensor.requires_grad_(each["grad"] and tensor.is_floating_point()))
    if sample.get("layer"):
        operands.append(eval(sample["layer"].format(dtype=dtype), NAMESPACE))
    names = [f"operands[{at}]" for at in range(len(operands))]
    returned = eval(sample["call"].format(*names), {**NAMESPACE, "operands": operands})
    results = [each for each in tree_leaves(returned) if each is not None]
    flat = torch.is_tensor(returned) or (len(results) > 1 and all(map(torch.is_tensor, returned)))
    sample["nested"] = not flat
    if roots := [each for each in results if getattr(each, "requires_grad", False)]:
        torch.autograd.backward(roots, [torch.randn_like(each) for each in roots])
    return results


def runs(sample: dict[str, Any], dtype: str) -> bool:
    try:
        return all(run(sample, dtype, seed) for seed in range(4))
    except Exception:
        return False


def has_fixed_shapes(sample: dict[str, Any], dtype: str) -> bool:
    try:
        with FakeTensorMode(allow_non_fake_inputs=True):
            return bool(run(sample, dtype))
    except Exception:
        return False


def completed(call: str, tensors: list[torch.Tensor], main: torch.dtype, supported: Any, layer: str = "") -> Any:
    dtype = str(main).removeprefix("torch.")
    for drawn, grad in ((True, True), (False, True), (True, False), (False, False)):
        operands = [operand_of(each, main, drawn) for each in tensors]
        operands = [{**each, "grad": each["grad"] and grad} for each in operands]
        sample = {"call": call, "operands": operands, **({"layer": layer} if layer else {})}
        if runs(sample, dtype):
            results = run(sample, dtype)
            if not all(torch.is_tensor(each) and each.layout == torch.strided for each in results):
                raise Unwritable("it gives something other than dense tensors")
            kinds = ["{dtype}" if each.dtype == main else str(each.dtype).removeprefix("torch.") for each in results]
            others = [name for name in DTYPES if getattr(torch, name) in supported and runs(sample, name)]
            sample["results"] = [{"shape": list(each.shape), "dtype": kind} for each, kind in zip(results, kinds)]
            return {**sample, "dtypes": list(dict.fromkeys([dtype, *others])), "fixed": has_fixed_shapes(sample, dtype)}
    raise Unwritable("its call does not run as source")


def op_samples(info: Any) -> Iterator[Any]:
    supported = info.supported_dtypes("cpu")
    main = next((each for each in (torch.float32, torch.int64, torch.complex64, *supported) if each in supported), None)
    if main is None:
        raise Unwritable("it does not run on a CPU")
    grad = info.supports_autograd and main in info.supported_backward_dtypes("cpu")
    for given in islice(info.sample_inputs("cpu", main, requires_grad=grad), 120):
        with Calls() as calls:
            info(given.input, *given.args, **given.kwargs)
        if not calls.made:
            raise Unwritable("it gives no tensor")
        tensors: list[torch.Tensor] = []
        function, args, kwargs = calls.made[-1]
        if info.name.startswith("masked."):  # written in Python, so the mode sees only the ops that they are made of
            function, args, kwargs = info.op, (given.input, *given.args), given.kwargs
        yield _or_why_not(lambda: (call_of(function, args, kwargs, tensors), tensors, main, supported))  # noqa: B023


def module_samples(info: Any) -> Iterator[Any]:
    if getattr(torch.nn, info.module_cls.__name__, None) is not info.module_cls:
        raise Unwritable("it is not in torch.nn")
    options = {"device": "cpu", "dtype": torch.float32, "requires_grad": True, "training": True}
    for given in islice(info.module_inputs_func(info, **options), 40):

        def written(given: Any = given) -> Any:
            tensors: list[torch.Tensor] = []
            made = arguments_of(given.constructor_input.args, given.constructor_input.kwargs, tensors)
            if tensors or given.forward_input is None:
                raise Unwritable("it is built from tensors")
            arguments = arguments_of(given.forward_input.args, given.forward_input.kwargs, tensors)
            layer = f"torch.nn.{info.module_cls.__name__}({made}).to(torch.{{dtype}})"
            return f"{{{len(tensors)}}}({arguments})", tensors, torch.float32, info.dtypes, layer

        yield _or_why_not(written)


def _or_why_not(write: Any) -> Any:
    try:
        return write()
    except Unwritable as reason:
        return reason


def best_of(candidates: list[Any]) -> list[Any]:
    """Those with values to compute on, and then with the most arguments off their defaults."""

    def merit(candidate: Any) -> tuple[bool, int, int]:
        sizes = [each.numel() for each in candidate[1]]
        return all(sizes) and max(sizes, default=2) > 1, (candidate[0] + "".join(candidate[4:])).count(","), sum(sizes)

    reasons = [each for each in candidates if isinstance(each, Unwritable)]
    chosen: dict[str, Any] = {}
    for candidate in sorted((each for each in candidates if each not in reasons), key=merit, reverse=True)[:25]:
        text = candidate[0] + "".join(candidate[4:])
        if text not in chosen and len(chosen) < SAMPLES:
            sample = _or_why_not(lambda: completed(*candidate))  # noqa: B023
            if isinstance(sample, Unwritable):
                reasons.append(sample)
            else:
                chosen[text] = sample
    if not chosen:
        raise reasons[0] if reasons else Unwritable("it has no sample")
    return list(chosen.values())


def main() -> None:
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.testing._internal.common_modules import module_db

    warnings.simplefilter("ignore")
    entries = {info.full_name: op_samples(info) for info in op_db}
    entries |= {info.name: module_samples(info) for info in module_db}
    lines = []
    for name, samples in entries.items():
        try:
            entry: Any = best_of(list(samples))
        except Exception as reason:
            entry = str(reason) if isinstance(reason, Unwritable) else f"its samples raise {type(reason).__name__}"
        lines.append(f"{json.dumps(name)}: {json.dumps(entry, separators=(',', ':'))}")
    CATALOG.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
