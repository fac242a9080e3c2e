"""A multilayer perceptron on the flattened window."""

from collections.abc import Sequence

from torch import Tensor, nn

from bookcast.networks.encoders.affine import Linear
from bookcast.networks.encoders.dropout import Dropout


class MLP(nn.Module):
    def __init__(
        self, features: int, window: int, widths: Sequence[int] = (64,), dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.width = window * features
        self.layers = nn.Sequential()
        for size in widths:
            self.layers.extend([Linear(self.width, size), nn.ReLU(), Dropout(dropout)])
            self.width = size

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x.flatten(1))  # (batch, window * features) -> (batch, width)
