"""The fast encoders, written the obvious way. Each borrows the weights of the encoder that it is given."""

import torch
import torch.nn.functional as F
from torch import nn

from bookcast.networks.encoders.conv_transformer import AGE_GAIN


class PlainConvTransformer(nn.Module):
    """One layer: `conv1d` for all queries, keys and values, then attention for every row.

    A learned bias would turn off PyTorch's fused kernel. So `fused` leaves out the bias for age, and equals
    the encoder only where that is zero. Otherwise every row gets the last row's bias, as only it is read.
    """

    def __init__(self, encoder, fused=False):
        super().__init__()
        self.layer, self.fused = encoder.top, fused

    def convolve(self, convolution, x):
        weight = convolution.weight.unflatten(1, (convolution.kernel, -1)).mT
        rows = F.conv1d(x, weight, convolution.bias, dilation=convolution.dilation)
        return rows.unflatten(1, (self.layer.heads, -1)).mT.contiguous()  # (batch, heads, window, size)

    def forward(self, x):
        layer = self.layer
        padded = F.pad(x.mT, (layer.query.reach, 0))
        q, k, v = (
            self.convolve(convolution, padded) for convolution in (layer.query, layer.key, layer.value)
        )
        bias = None if self.fused else AGE_GAIN * layer.age_bias[:, None]
        attended = F.scaled_dot_product_attention(q, k, v, bias, is_causal=self.fused)
        return torch.relu(layer.own(x[:, -1]) + layer.merge(attended[:, :, -1].flatten(1)))


class PlainCNNLSTM(nn.Module):
    """One `nn.Conv2d` after another."""

    def __init__(self, encoder):
        super().__init__()
        self.convolutions = nn.ModuleList(m for m in encoder.modules() if isinstance(m, nn.Conv2d))
        self.lstm = encoder.lstm

    def forward(self, x):
        def leaky(x):
            return F.leaky_relu(x, 0.05)

        openers, over_time = self.convolutions[:3], iter(self.convolutions[3:9])
        before_3x1, conv_3x1, before_5x1, conv_5x1, after_pool = self.convolutions[9:]
        x = x[:, None]
        for opener in openers:
            x = leaky(opener(x))
            for _ in range(2):
                x = next(over_time)(F.pad(x, (0, 0, 1, 2)))
        branches = [
            leaky(conv_3x1(leaky(before_3x1(x)))),
            torch.relu(conv_5x1(leaky(before_5x1(x)))),
            leaky(after_pool(F.max_pool2d(x, (3, 1), stride=1, padding=(1, 0)))),
        ]
        states, _ = self.lstm(torch.cat(branches, 1)[..., 0].mT)
        return states[:, -1]
