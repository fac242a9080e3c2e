"""Convolutions over the book, an inception module and an LSTM: the plan of DeepLOB (Zhang et al. 2019).

Columns are in LOBSTER's order: ask price, ask size, bid price and bid size, level by level from the touch.
"""

from typing import ClassVar, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bookcast.errors import BookcastError
from bookcast.networks.encoders.affine import affine
from bookcast.networks.encoders.recurrent import lstm_states

TIME_PADDING = (1, 2)  # rows before and after the window, which keep its length under a kernel of 4
LONGEST_FOLDED_WINDOW = 16  # the folded matrices grow with the square of the window


class DeepLOB(nn.Module):
    channels: ClassVar[int] = 32
    slope: ClassVar[float] = 0.01  # of every LeakyReLU
    width = 64

    def __init__(self, features: int, window: int) -> None:
        super().__init__()
        if features == 0 or features % 4:
            raise BookcastError(
                f"{type(self).__name__} needs the book's four columns a level, not {features} in all"
            )
        narrow, wide = self.channels, 2 * self.channels
        # Three blocks open by joining price with size, then ask with bid, then all the levels.
        self.openers = nn.ModuleList(
            nn.Conv2d(inputs, narrow, (1, span), stride=(1, span))
            for inputs, span in [(1, 2), (narrow, 2), (narrow, features // 4)]
        )
        self.over_time = nn.ModuleList(
            nn.Sequential(*self._time_convolution(), *self._time_convolution()) for _ in self.openers
        )
        self.branches = nn.ModuleList(
            [
                nn.Sequential(self._widen(), nn.Conv2d(wide, wide, (3, 1), padding=(1, 0)), self._leaky()),
                nn.Sequential(
                    self._widen(), nn.Conv2d(wide, wide, (5, 1), padding=(2, 0)), self._after_5x1()
                ),
                nn.Sequential(nn.MaxPool2d((3, 1), stride=1, padding=(1, 0)), self._widen()),
            ]
        )
        self.lstm = nn.LSTM(3 * wide, self.width, batch_first=True)
        # From PyTorch's default start, the signal dies out in these eleven layers and is never learned.
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                nn.init.kaiming_normal_(layer.weight, a=0.5)
                nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor) -> Tensor:
        # The whole batch as one image, (1, channels, window, batch), convolves faster than many narrow ones.
        x = self.blocks(x).transpose(0, 3).contiguous(memory_format=torch.channels_last)
        x = torch.cat([branch(x) for branch in self.branches], 1).squeeze(0)  # (6 channels, window, batch)
        return lstm_states(self.lstm, x.permute(2, 1, 0))[:, -1]  # (batch, width)

    def blocks(self, x: Tensor) -> Tensor:
        x = x[..., None].permute(0, 3, 1, 2)  # (batch, 1, window, features), stored with the channels last
        for opener, over_time in zip(self.openers, self.over_time, strict=True):
            x = over_time(F.leaky_relu_(opener(x), self.slope))  # 40 columns become 20, then 10, then 1
        return x

    def _time_convolution(self) -> list[nn.Module]:
        return [
            nn.ZeroPad2d((0, 0, *TIME_PADDING)),
            nn.Conv2d(self.channels, self.channels, (4, 1)),
            self._after_4x1(),
        ]

    def _widen(self) -> nn.Module:
        return nn.Sequential(nn.Conv2d(self.channels, 2 * self.channels, 1), self._leaky())

    def _leaky(self) -> nn.Module:
        return nn.LeakyReLU(self.slope, inplace=True)

    def _after_4x1(self) -> nn.Module:
        return self._leaky()

    def _after_5x1(self) -> nn.Module:
        return self._leaky()


class CNNLSTM(DeepLOB):
    """Half the channels, and no activation after the convolutions over time.

    So all that lies between two activations is linear, and on a short window it runs as one matrix product.
    """

    channels = 16
    slope = 0.05

    def blocks(self, x: Tensor) -> Tensor:
        window = x.shape[1]
        if window > LONGEST_FOLDED_WINDOW:
            return super().blocks(x)
        first, *openers = cast(list[nn.Conv2d], self.openers)
        pairs = x.unflatten(2, (-1, 2)).transpose(1, 2).flatten(0, 2)  # a price and a size
        x = affine(pairs, first.weight.flatten(1), first.bias, self.slope)  # a row for each column and step
        for block, opener in enumerate(openers):
            matrix, shift = self._as_matrix(block, window)
            kernel = opener.weight[:, :, 0]  # (new channels, channels, span)
            matrix = torch.einsum("itc,ncs->tnsi", matrix, kernel).flatten(2).flatten(0, 1)
            shift = F.linear(shift, kernel.sum(2), opener.bias).flatten()
            x = x.view(-1, matrix.shape[1])  # neighbouring columns side by side
            x = affine(x, matrix, shift, self.slope)  # (batch * columns, window * channels)
        matrix, shift = self._as_matrix(-1, window)
        x = affine(x, matrix.flatten(1).T, shift.flatten())
        return x.view(-1, window, 1, self.channels).permute(0, 3, 1, 2)

    def _as_matrix(self, block: int, window: int) -> tuple[Tensor, Tensor]:
        """A block's two convolutions over time as one affine map.

        The matrix is (window * channels, window, channels) and the shift is (window, channels).
        """
        first, second = (layer for layer in self.over_time[block].modules() if isinstance(layer, nn.Conv2d))
        assert first.bias is not None and second.bias is not None
        rows = F.pad(torch.eye(window).to(first.weight), TIME_PADDING)
        reads = torch.stack([rows[:, tap : tap + window] for tap in range(4)])  # (tap, row, new row)
        before, after = (
            torch.einsum("krt,nck->rctn", reads, layer.weight[..., 0]).flatten(2).flatten(0, 1)
            for layer in (first, second)
        )
        shift = (first.bias.repeat(window) @ after).view(window, -1) + second.bias
        return (before @ after).unflatten(1, (window, -1)), shift

    def _after_4x1(self) -> nn.Module:
        return nn.Identity()

    def _after_5x1(self) -> nn.Module:
        return nn.ReLU(inplace=True)
