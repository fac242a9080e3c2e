"""Dropout that asks less of the random generator."""

import math

import torch
from torch import Tensor, nn

LEVELS = 2**16  # the rate is rounded to a multiple of one in this


class Dropout(nn.Dropout):
    """On a CPU, `nn.Dropout` draws a number for every unit, which is a quarter of a small network's step.

    Here one draw of 64 bits decides four units.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.is_cpu and 0 < self.p < 1):
            return super().forward(x)
        dropped = min(round(self.p * LEVELS), LEVELS - 1)
        bits = torch.empty(math.ceil(x.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.uint16)[: x.numel()].view(x.shape).to(torch.float32)
        return x * draws.ge_(dropped).mul_(LEVELS / (LEVELS - dropped)).to(x.dtype)
