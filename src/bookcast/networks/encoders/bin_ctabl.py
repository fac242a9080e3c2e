"""BiN-C(TABL) of Tran et al.: bilinear normalisation, two bilinear layers, and a third with attention."""

import torch
from torch import Tensor, nn

from bookcast.networks.encoders.dropout import Dropout

EPSILON = 1e-4  # added to a variance: sizes and prices often stay the same for a whole window


class BilinearNorm(nn.Module):
    """Standardises each window along time and along features, and mixes the two with positive weights."""

    def __init__(self, features: int, window: int) -> None:
        super().__init__()
        self.feature_scale = nn.Parameter(torch.ones(features))
        self.feature_shift = nn.Parameter(torch.zeros(features))
        self.time_scale = nn.Parameter(torch.ones(window, 1))
        self.time_shift = nn.Parameter(torch.zeros(window, 1))
        self.log_mix = nn.Parameter(torch.full((2,), 0.5).log())

    def forward(self, x: Tensor) -> Tensor:
        along_time = _standardise(x, 1) * self.feature_scale + self.feature_shift  # (batch, window, features)
        along_features = _standardise(x, 2) * self.time_scale + self.time_shift
        mix = self.log_mix.exp()
        return mix[0] * along_time + mix[1] * along_features


class Bilinear(nn.Module):
    """One matrix mixes the features and another the rows: (batch, rows, features) to a new such shape."""

    def __init__(self, rows: int, features: int, new_rows: int, new_features: int) -> None:
        super().__init__()
        self.mix_features = nn.Linear(features, new_features, bias=False)
        self.mix_rows = nn.Parameter(nn.init.kaiming_uniform_(torch.empty(new_rows, rows)))
        self.bias = nn.Parameter(torch.zeros(new_rows, new_features))

    def forward(self, x: Tensor) -> Tensor:
        return self.mix_rows @ self.mix_features(x) + self.bias


class TemporalAttention(Bilinear):
    """A bilinear layer that weighs the rows of each feature before it mixes them."""

    def __init__(self, rows: int, features: int, new_rows: int, new_features: int) -> None:
        super().__init__(rows, features, new_rows, new_features)
        self.scores = nn.Parameter(torch.full((rows, rows), 1 / rows))
        self.share_logit = nn.Parameter(torch.zeros(()))  # how much of the input goes through the attention

    def forward(self, x: Tensor) -> Tensor:
        x = self.mix_features(x)  # (batch, rows, new features)
        diagonal = torch.eye(len(self.scores), device=x.device)
        scores = self.scores * (1 - diagonal) + diagonal / len(diagonal)  # a row's score of itself is fixed
        share = self.share_logit.sigmoid()
        x = x * (share * (scores @ x).softmax(1) + 1 - share)
        return self.mix_rows @ x + self.bias


class BiNCTABL(nn.Module):
    scores_classes = True  # its three outputs are class scores, so its head needs no layer of its own
    width = 3

    def __init__(self, features: int, window: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            BilinearNorm(features, window),
            Bilinear(window, features, 10, 60),  # (batch, 10, 60)
            nn.ReLU(),
            Dropout(dropout),
            Bilinear(10, 60, 5, 120),  # (batch, 5, 120)
            nn.ReLU(),
            Dropout(dropout),
            TemporalAttention(5, 120, 1, self.width),  # (batch, 1, 3)
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x)[:, 0]


def _standardise(x: Tensor, axis: int) -> Tensor:
    centred = x - x.mean(axis, keepdim=True)
    return centred * torch.rsqrt(centred.square().mean(axis, keepdim=True) + EPSILON)
