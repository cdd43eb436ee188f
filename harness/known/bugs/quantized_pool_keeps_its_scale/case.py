import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F
from torch.fx.traceback import annotate

MARK = {"compile_with_inductor": 0}
QUANTIZED = torch.ops.quantized_decomposed


def fn(x):
    with annotate(MARK):
        floats = QUANTIZED.dequantize_per_tensor(x, 0.5, 0, 0, 255, torch.uint8)
        result = QUANTIZED.quantize_per_tensor(F.max_pool2d(floats, 2), 2.0, 3, 0, 255, torch.uint8)
    return result


def make_inputs():
    x = torch.randint(0, 256, (2, 4, 4, 6), dtype=torch.uint8)
    return (x,)
