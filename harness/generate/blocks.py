"""Stretches of a program that are shaped like a model, or that are hard on a kernel's numbers."""

from collections.abc import Callable

from harness.generate import catalog
from harness.generate.ops import BY_NAME, OPS, Op
from harness.generate.scope import Known, Memory, Place
from harness.generate.structure import Structure

# The parts of a training step in order, each with the ops that it may be made of.
_MODEL = (
    ("embedding_of", "embedding_padded"),
    ("layer_norm", "rms_norm", "layer_norm_eps", "batch_norm"),
    ("attention", "attention_scaled", "attention_by_hand"),
    ("rms_norm", "layer_norm"),
    ("gated_mlp", "routed_experts"),
    ("chunked_loss", "token_loss", "mean_all"),
)
_WITH_A_RESIDUAL = (2, 4)
_KERNELS = [op for op in OPS if op.feature == "hard_numbers"]
_KERNELS += [BY_NAME[name] for name in ("sum_of_magnitudes", "sum", "sum_all", "mean", "std", "cumsum", "softmax")]
_KERNELS += [BY_NAME[name] for name in ("amax", "matmul")]


class Blocks(Structure):
    def openings(self) -> dict[str, Callable[[Place], object]]:
        return {
            **super().openings(),
            "model": self.model,
            "hard_numbers": self.hard_numbers,
            "catalog": self.from_catalog,
        }

    def model(self, place: Place) -> None:
        """Users mark whole parts, and leave the sums with the residual outside."""
        shape = (self.draw.pick([4, 8, 17]), self.draw.pick([8, 16, 17]))
        residual = hidden = self.inputs.new(place, shape, self.inputs.dtype)
        for at, names in enumerate(_MODEL):
            hidden = self._marked_or_not(place, BY_NAME[self.draw.pick(names)], hidden)
            if at in _WITH_A_RESIDUAL:
                hidden = self.emit(place, BY_NAME["add"], [residual, hidden])[0]
            if at in (0, *_WITH_A_RESIDUAL):
                residual = hidden
        average = self.inputs.new(place, shape, self.inputs.dtype, to_write=True)
        self.emit(place, BY_NAME["update_"], [average, residual])

    def _marked_or_not(self, place: Place, op: Op, first: Known) -> Known:
        if self.draw.chance(0.5):
            self.mark(place, must_compile=True, fill=lambda inner: self.apply(inner, op, first))
        else:
            self.apply(place, op, first)
        return place.values[-1]

    def hard_numbers(self, place: Place) -> None:
        """Each result is an output as it is, since a later op could wash an error out."""

        def kernels(inner: Place) -> None:
            for op in (self.draw.pick(_KERNELS) for _ in range(self.draw.integer(3, 6))):
                shape = self.inputs.awkward_shape(op.shape, long=op.sums)
                first = self.inputs.new(inner, shape, self.inputs.dtype)
                self.outputs += [each.value.name for each in self.apply(inner, op, first)]

        self.mark(place, must_compile=True, fill=kernels)

    def from_catalog(self, place: Place) -> None:
        def call(inner: Place) -> None:
            sample = self.draw.pick(catalog.for_programs())
            dtype = self.inputs.dtype if self.inputs.dtype in sample.dtypes else sample.dtypes[0]
            inputs, step = sample.as_step(dtype, self.inputs.numbers, grad="inference" not in self.swarm)
            self.inputs.made += inputs
            inner.body.append(step)
            grad = any(each.grad for each in inputs)
            for value in step.results:
                inner.values.append(Known(value, Memory(1e4, grad=grad and value.is_float, saved=True)))
                self.outputs.append(value.name)

        for _ in range(self.draw.integer(1, 3)):
            if self.draw.chance(0.7):
                self.mark(place, must_compile=True, fill=call)
            else:
                call(place)
