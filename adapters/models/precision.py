"""Keeping a model's 16-bit weights as they are, on a processor that multiplies such numbers slowly."""

from functools import partial

import torch
from torch.nn.functional import linear

_ROWS_AT_ONCE = 256  # Of a weight matrix: few enough to stay in the processor's cache once widened.
_FEWEST_TOKENS = 5  # With fewer, reading the weights takes longer than multiplying them.


def multiply_in_float32(model: torch.nn.Module) -> None:
    """Without AVX-512, torch reads a prompt about six times as slowly in 16 bits. The weights take no more memory."""
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.weight.dtype in (torch.bfloat16, torch.float16):
            layer.forward = partial(_widened, layer)  # type: ignore[method-assign]


def _widened(layer: torch.nn.Linear, states: torch.Tensor) -> torch.Tensor:
    if states.shape[:-1].numel() < _FEWEST_TOKENS:
        return linear(states, layer.weight, layer.bias)
    wide = states.float()
    product = torch.cat([linear(wide, rows.float()) for rows in torch.split(layer.weight, _ROWS_AT_ONCE)], dim=-1)
    if layer.bias is not None:
        product += layer.bias
    return product.to(states.dtype)
