"""Matrix products by the quickest route."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# From either size, a convolution repays the cost of setting it up.
MULTIPLICATIONS, ROWS = 20_000_000, 20_000


def affine(x: Tensor, weight: Tensor, bias: Tensor | None, slope: float | None = None) -> Tensor:
    """`F.linear` of a matrix, and with a `slope` a leaky ReLU after it.

    On x86, PyTorch gives products to MKL, which runs at half speed on AMD's processors, and convolutions to
    oneDNN, which does not. So a large product runs as a 1x1 convolution.
    """
    by_mkl = x.is_cpu and torch.backends.mkl.is_available() and not torch.compiler.is_exporting()
    if by_mkl and (len(x) * weight.numel() >= MULTIPLICATIONS or len(x) >= ROWS):
        image = x[None, :, None].permute(0, 3, 1, 2)  # one column of pixels, stored with the channels last
        # The dilation changes no value. Without it, a process with one thread would go back to MKL.
        x = F.conv2d(image, weight[:, :, None, None], bias, dilation=2)
    else:
        x = F.linear(x, weight, bias)
    if slope is not None:
        F.leaky_relu_(x, slope)  # before any view is taken, or its gradient would be copied twice
    return x if x.ndim == 2 else x.permute(0, 2, 3, 1).flatten(0, 2)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return affine(x, self.weight, self.bias)
