"""A dilated causal convolutional network, read at the decision time."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bookcast.errors import BookcastError
from bookcast.networks.encoders.dropout import Dropout


class CNN(nn.Module):
    """Layers have dilations 1, kernel, kernel ** 2, ..., and are enough to see the whole window.

    The last row's output then depends on one in `kernel` of each layer's rows, so only those are computed.
    """

    def __init__(
        self, features: int, window: int, width: int = 32, kernel: int = 3, dropout: float = 0.0
    ) -> None:
        super().__init__()
        if kernel < 2:
            raise BookcastError(f"a kernel of {kernel} never sees an earlier row; use 2 or more")
        self.width, self.kernel = width, kernel
        self.first = nn.Linear(kernel * features, width)
        self.rest = nn.ModuleList()
        while kernel ** (len(self.rest) + 1) < window:
            self.rest.append(nn.Linear(kernel * width, width))
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.relu(self.first(self._groups(x).flatten(2)))  # (batch, window / kernel, width)
        for layer in self.rest:
            groups = self._groups(x)
            x = groups[:, :, -1] + torch.relu(layer(groups.flatten(2)))
        return self.dropout(x[:, 0])  # one row is left: (batch, width)

    def _groups(self, x: Tensor) -> Tensor:
        """(batch, rows, channels) -> (batch, rows / kernel, kernel, channels), padded before the oldest."""
        return F.pad(x, (0, 0, -x.shape[1] % self.kernel, 0)).unflatten(1, (-1, self.kernel))
