"""The convolutional Transformer: causal convolutions make the queries, keys and values."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bookcast.errors import BookcastError
from bookcast.networks.encoders.causal import CausalConvolution, ResidualConvolutions
from bookcast.networks.encoders.dropout import Dropout

# Adam moves a parameter by about its learning rate a step, and one age must gain log(window) on the rest
# to stand out. Without this factor that would take thousands of steps.
AGE_GAIN = 30.0


class Layer(nn.Module):
    """Causal attention, added to a projection of the row itself: with no attention, a layer of an MLP."""

    mask: Tensor

    def __init__(
        self, inputs: int, window: int, width: int, heads: int, kernel: int, dilation: int, sparse: bool
    ) -> None:
        super().__init__()
        self.heads = heads
        self.scale = (width // heads) ** -0.5
        self.query = CausalConvolution(inputs, width, kernel, dilation)
        # A bias on the keys would cancel in the softmax, and one on the values would add to that of `own`.
        self.key = CausalConvolution(inputs, width, kernel, dilation, bias=False)
        self.value = CausalConvolution(inputs, width, kernel, dilation, bias=False)
        self.merge = nn.Linear(width, width, bias=False)
        self.own = nn.Linear(inputs, width)

        ages = torch.arange(window - 1, -1, -1)  # of each row, seen from the last
        decays = torch.linspace(0, 1.5, heads)[:, None]  # heads start from even attention to recent rows only
        self.age_bias = nn.Parameter(-decays * ages.log1p() / AGE_GAIN)  # (heads, window)
        hidden = (ages & (ages - 1) != 0) & sparse  # the sparse mask leaves ages 0, 1, 2, 4, 8, ...
        self.register_buffer("mask", torch.zeros(window).masked_fill(hidden, -torch.inf), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """Every row attends to its past: (batch, window, inputs) -> (batch, window, width)."""
        q, k, v = (self._by_head(convolution(x)) for convolution in (self.query, self.key, self.value))
        attended = F.scaled_dot_product_attention(q, k, v, self._bias_matrix())
        return torch.relu(self.own(x) + self.merge(attended.transpose(1, 2).flatten(2)))

    def last(self, x: Tensor) -> Tensor:
        """The last row of `forward`, in time linear in the window: (batch, width).

        With one query, keys and values need never be made. The key kernel is applied to the query, which
        then scores the raw rows; the weights average the raw rows, and the value kernel is applied to that.
        """
        heads, kernel, window = self.heads, self.key.kernel, x.shape[1]
        lags = range(self.key.reach, -1, -self.key.dilation)  # of each tap, the oldest first
        key_kernel = self.key.weight.unflatten(0, (heads, -1))  # (heads, size, kernel * inputs)
        value_kernel = self.value.weight.unflatten(0, (heads, -1))

        query = self.query.last(x).unflatten(1, (heads, -1)) * self.scale  # (batch, heads, size)
        probes = torch.einsum("bhs,hsi->bhi", query, key_kernel).reshape(-1, heads * kernel, x.shape[2])
        by_tap = (probes @ x.mT).unflatten(1, (heads, kernel)).unbind(2)  # each (batch, heads, window)
        scores = self._bias()
        for lag, tap in zip(lags, by_tap, strict=True):
            scores = scores + F.pad(tap, (lag, 0))[..., :window]
        weights = scores.softmax(-1)  # (batch, heads, window)

        shifted = torch.stack([F.pad(weights, (0, lag))[..., lag:] for lag in lags], 2)
        averages = (shifted.flatten(1, 2) @ x).reshape(-1, heads, kernel * x.shape[2])
        attended = torch.einsum("bhi,hsi->bhs", averages, value_kernel)  # (batch, heads, size)
        return torch.relu(self.own(x[:, -1]) + self.merge(attended.flatten(1)))

    def attention(self, x: Tensor) -> Tensor:
        q, k = self._by_head(self.query(x)), self._by_head(self.key(x))
        return (q @ k.mT * self.scale + self._bias_matrix()).softmax(-1)

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)  # (batch, heads, window, size)

    def _bias(self) -> Tensor:
        return AGE_GAIN * self.age_bias + self.mask  # (heads, window)

    def _bias_matrix(self) -> Tensor:
        """(heads, window, window): each row sees the last row's biases, moved back to end at itself."""
        window = len(self.mask)
        rows = torch.arange(window, device=self.mask.device)
        with_future = F.pad(self._bias(), (0, window - 1), value=-torch.inf)
        return with_future[:, rows - rows[:, None] + window - 1]


class ConvTransformer(nn.Module):
    """`convolutions` counts those that lead to a query, key or value; all but the last are shared.

    Under the `sparse` mask a layer sees about log2(window) rows, so it needs several `layers`.
    """

    def __init__(
        self,
        features: int,
        window: int,
        width: int = 32,
        heads: int = 4,
        kernel: int = 3,
        dilation: int = 1,
        convolutions: int = 1,
        layers: int = 1,
        sparse: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if min(width, heads, kernel, dilation, convolutions, layers) < 1:
            raise BookcastError("width, heads, kernel, dilation, convolutions and layers must be at least 1")
        if width % heads:
            raise BookcastError(
                f"a width of {width} does not split into {heads} heads; use a multiple of {heads}"
            )
        self.width = width
        self.inner = nn.Sequential()
        if convolutions > 1:
            self.inner.append(ResidualConvolutions(features, width, kernel, dilation, convolutions - 1))
            features = width
        for _ in range(layers - 1):
            self.inner.append(Layer(features, window, width, heads, kernel, dilation, sparse))
            self.inner.append(Dropout(dropout))
            features = width
        self.top = Layer(features, window, width, heads, kernel, dilation, sparse)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        return self.dropout(self.top.last(self.inner(x)))  # (batch, window, features) -> (batch, width)

    def attention(self, x: Tensor) -> Tensor:
        """The top layer's weights, (batch, heads, query row, key row). Predictions use the last query row."""
        return self.top.attention(self.inner(x))
