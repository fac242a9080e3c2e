"""A whole model as one module: scaling, an encoder, and a head."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from bookcast.errors import BookcastError

DEVIATIONS = 5.0  # a standardised input goes no further, so that an unseen extreme cannot run away


class Scaler(nn.Module):
    """Standardises each column, or maps its training range to [0, 1]. A constant column becomes zero."""

    shift: Tensor
    scale: Tensor

    def __init__(self, columns: int, method: str) -> None:
        super().__init__()
        self.method = method
        self.register_buffer("shift", torch.zeros(columns))
        self.register_buffer("scale", torch.ones(columns))

    def fit(self, chunks: Iterable[Tensor]) -> None:
        """Each chunk is (rows, columns)."""
        summaries = [
            (len(chunk), *torch.var_mean(chunk.double(), 0, correction=0), *chunk.aminmax(dim=0))
            for chunk in chunks
        ]
        counts, *columns = zip(*summaries, strict=True)
        variances, means, lows, highs = map(torch.stack, columns)
        shares = torch.tensor(counts, dtype=torch.float64) / sum(counts)
        shift, size = lows.amin(0), highs.amax(0) - lows.amin(0)
        varies = size > 0
        if self.method == "standard":
            shift = shares @ means
            size = (shares @ (variances + (means - shift) ** 2)).sqrt()
        self.shift.copy_(shift)
        self.scale.copy_(torch.where(varies, 1 / size, 0))

    def forward(self, x: Tensor, inplace: bool = False) -> Tensor:
        if self.method == "none":
            return x
        # Written out for a whole window, they are applied in long runs rather than a short row at a time.
        shift, scale = (each.expand(x.shape[1:]).contiguous() for each in (self.shift, self.scale))
        x = (x.sub_(shift) if inplace else x - shift).mul_(scale)
        return x.clamp_(-DEVIATIONS, DEVIATIONS) if self.method == "standard" else x


class Network(nn.Module):
    """Takes `now`, (batch, columns), and `past`, (batch, window, columns); either may have no columns.

    `snapshot` encodes `now` as a window of one, and `sequence` encodes `past`. The head sees both vectors,
    or with a `bottleneck` that many mixtures of them: then the rare early fills share what the others teach.
    """

    def __init__(
        self,
        columns: tuple[int, int],
        window: int,
        scaling: str,
        snapshot: nn.Module,
        sequence: nn.Module | None,
        make_head: Callable[[int], Any],
        bottleneck: int = 0,
    ) -> None:
        super().__init__()
        self.scale_now, self.scale_past = (Scaler(count, scaling) for count in columns)
        self.snapshot, self.sequence = snapshot, sequence
        self.narrow: nn.Module = nn.Identity()
        with torch.no_grad():
            latent = self.eval().encode(torch.zeros(2, columns[0]), torch.zeros(2, window, columns[1]))
        if bottleneck:
            self.narrow = nn.Linear(latent.shape[1], bottleneck, bias=False)
        self.head = make_head(bottleneck or latent.shape[1])

    def scaled(self, now: Tensor, past: Tensor, inplace: bool = False) -> tuple[Tensor, Tensor]:
        return self.scale_now(now, inplace), past if self.sequence is None else self.scale_past(past, inplace)

    def encode(self, now: Tensor, past: Tensor) -> Tensor:
        """(batch, width), from scaled inputs."""
        vector = _vector(self.snapshot, now[:, None])
        if self.sequence is not None:
            vector = torch.cat([vector, _vector(self.sequence, past)], 1)
        return self.narrow(vector)

    def latent(self, now: Tensor, past: Tensor) -> Tensor:
        return self.encode(*self.scaled(now, past))

    def forward(self, now: Tensor, past: Tensor, *times: Tensor) -> Tensor:
        """Class probabilities, or with `times` the incidence of each cause: (batch, causes, times)."""
        return self.head(self.latent(now, past), *times)


def _vector(encoder: nn.Module, x: Tensor) -> Tensor:
    vector = encoder(x)
    if not isinstance(vector, Tensor) or vector.ndim != 2:
        raise BookcastError(f"{type(encoder).__name__} must map (batch, window, features) to (batch, width)")
    return vector
