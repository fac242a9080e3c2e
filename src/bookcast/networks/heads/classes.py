"""Probabilities of a move down, no move and a move up: labels 0, 1 and 2."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bookcast.networks.heads.offsets import Offsets

CLASSES = 3
UNLABELLED = -1


class ClassHead(nn.Module):
    """With `linear=False`, the latent itself is the three offsets from the log class shares."""

    marginal: Tensor  # (3,) log class shares

    def __init__(self, width: int, linear: bool = True) -> None:
        super().__init__()
        self.register_buffer("marginal", torch.zeros(CLASSES))
        self.offsets = Offsets(width, CLASSES) if linear else nn.Identity()

    def start(self, label: Tensor) -> None:
        """Begin at the shares of these training labels."""
        self.marginal.copy_(_log_shares(label))

    def logits(self, latent: Tensor) -> Tensor:
        return self.marginal + self.offsets(latent)  # (batch, 3)

    def forward(self, latent: Tensor) -> Tensor:
        return self.logits(latent).softmax(1)

    def log_likelihood(self, latent: Tensor, label: Tensor) -> Tensor:
        return -F.cross_entropy(self.logits(latent), label, reduction="none")

    def loss(self, latent: Tensor, label: Tensor) -> Tensor:
        return F.cross_entropy(self.logits(latent), label)


class OtherHorizons(nn.Module):
    """The loss of classes at further horizons, (batch, horizons), from the same latent.

    It starts at the shares of the training `labels`, or a deep encoder would saturate to supply them.
    """

    marginal: Tensor  # (horizons * 3,) log class shares

    def __init__(self, width: int, labels: Tensor) -> None:
        super().__init__()
        self.register_buffer("marginal", torch.cat([_log_shares(label) for label in labels.T]))
        self.offsets = Offsets(width, len(self.marginal))

    def forward(self, latent: Tensor, labels: Tensor) -> Tensor:
        logits = (self.marginal + self.offsets(latent)).view(-1, CLASSES)
        total = F.cross_entropy(logits, labels.flatten(), ignore_index=UNLABELLED, reduction="sum")
        return total / len(latent)


def _log_shares(label: Tensor) -> Tensor:
    """Half a count keeps an unseen class possible."""
    counts = torch.bincount(label, minlength=CLASSES) + 0.5
    return (counts / counts.sum()).log()
