"""Which of eager's values a graph's value stands for, when another formula has changed its last bits."""

from collections import defaultdict
from collections.abc import Mapping

import torch

from harness.run.tracer import Sample

# Relative to the value's length. Other values that happen to be this near only leave more ops to choose from.
_TOLERANCE = {torch.float64: 1e-6, torch.float32: 2e-4, torch.float16: 6e-3, torch.bfloat16: 4e-2}


class Nearness:
    def __init__(self, eager: Mapping[int, Sample], traced: Mapping[int, Sample]) -> None:
        self._eager, self._traced = eager, traced
        self._found: dict[int, list[int]] = {}
        self._by_form: dict[tuple[torch.Size, torch.dtype], list[int]] = defaultdict(list)
        self._tables: dict[tuple[torch.Size, torch.dtype], torch.Tensor] = {}
        for bits, sample in eager.items():
            self._by_form[sample.shape, sample.dtype].append(bits)

    def eager_values(self, bits: int) -> list[int]:
        """An empty tensor has no values to differ in, so it stands for itself."""
        if bits in self._eager or bits not in self._traced:
            return [bits]
        if bits not in self._found:
            self._found[bits] = self._search(self._traced[bits])
        return self._found[bits]

    def is_telling(self, bits: int) -> bool:
        """Whether it is unlikely that unrelated ops give this value. They often give zeros, ones or one mask."""
        sample = self._traced.get(bits)
        if sample is None or not sample.dtype.is_floating_point:
            return False
        first = sample.data[: sample.dtype.itemsize]
        if len(first) == len(sample.data):
            return float(_numbers(sample)) not in (0.0, 1.0, -1.0) and len(first) >= 4
        return sample.data != first * (len(sample.data) // len(first))

    def is_new_nan(self, bits: int) -> bool:
        """Whether it holds a NaN, and is no value of eager's."""
        sample = self._traced.get(bits)
        if sample is None or not sample.dtype.is_floating_point or self.eager_values(bits):
            return False
        return bool(_elements(sample).isnan().any())

    def is_zero(self, bits: int) -> bool:
        return (
            bits in self._traced and not self._traced[bits].dtype.is_complex and not _numbers(self._traced[bits]).any()
        )

    def _search(self, sample: Sample) -> list[int]:
        form = sample.shape, sample.dtype
        candidates = self._by_form[form]
        if not candidates or sample.dtype not in _TOLERANCE:
            return []
        if form not in self._tables:
            self._tables[form] = torch.stack([_numbers(self._eager[each]) for each in candidates])
        numbers = _numbers(sample)
        near = (self._tables[form] - numbers).norm(dim=1) <= _TOLERANCE[sample.dtype] * numbers.norm()
        return [bits for bits, is_near in zip(candidates, near.tolist()) if is_near]


def _elements(sample: Sample) -> torch.Tensor:
    return torch.frombuffer(bytearray(sample.data), dtype=sample.dtype)


def _numbers(sample: Sample) -> torch.Tensor:
    return _elements(sample).double().nan_to_num(3, 7, -7)
