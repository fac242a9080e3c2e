"""No network at all: under a head, this is that head's linear model."""

from torch import Tensor, nn


class Flat(nn.Module):
    def __init__(self, features: int, window: int) -> None:
        super().__init__()
        self.width = window * features

    def forward(self, x: Tensor) -> Tensor:
        return x.flatten(1)  # (batch, window * features)
