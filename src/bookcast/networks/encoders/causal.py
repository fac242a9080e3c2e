"""Convolutions over time that never look ahead, on (batch, window, channels) tensors."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class CausalConvolution(nn.Linear):
    """Row t is a linear function of rows t, t - dilation, t - 2 dilation, ...; before the window is zero.

    The weight is (outputs, kernel * inputs), with the oldest tap first.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int, dilation: int, bias: bool = True) -> None:
        super().__init__(kernel * inputs, outputs, bias)
        self.kernel, self.dilation = kernel, dilation
        self.reach = (kernel - 1) * dilation

    def forward(self, x: Tensor) -> Tensor:
        # Seen as a channels-last image, the input needs no transposed copy.
        image = F.pad(x, (0, 0, self.reach, 0))[:, None].permute(0, 3, 1, 2)  # (batch, inputs, 1, rows)
        weight = self.weight.unflatten(1, (1, self.kernel, -1)).permute(0, 3, 1, 2)
        return F.conv2d(image, weight, self.bias, dilation=(1, self.dilation))[:, :, 0].mT

    def last(self, x: Tensor) -> Tensor:
        """The last row of `forward` alone: (batch, outputs)."""
        if x.shape[1] <= self.reach:
            x = F.pad(x, (0, 0, self.reach, 0))
        return F.linear(x[:, -1 - self.reach :: self.dilation].flatten(1), self.weight, self.bias)


class ResidualConvolutions(nn.Module):
    """A stack of causal convolutions; all but the first add to their input."""

    def __init__(self, features: int, width: int, kernel: int, dilation: int, count: int) -> None:
        super().__init__()
        self.first = CausalConvolution(features, width, kernel, dilation)
        self.rest = nn.ModuleList(CausalConvolution(width, width, kernel, dilation) for _ in range(count - 1))

    def forward(self, x: Tensor) -> Tensor:
        x = torch.relu(self.first(x))  # (batch, window, width)
        for convolution in self.rest:
            x = x + torch.relu(convolution(x))
        return x
