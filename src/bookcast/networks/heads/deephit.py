"""DeepHit (Lee et al. 2018): a softmax over the piece and cause of the end, with a ranking loss."""

import torch
import torch.nn.functional as F
from torch import Tensor

from bookcast.networks.heads.hazard import HazardHead
from bookcast.networks.heads.offsets import Offsets
from bookcast.networks.heads.survival import TimeAxis

LIKELIHOOD_SHARE = 0.2  # of the loss; the rest is the ranking
RANKING_SCALE = 0.1  # a gap in incidence that changes a pair's penalty by a factor of e
LOGIT_LIMIT = 30.0  # keeps sums of exponentials within float32


class DeepHitHead(HazardHead):
    """The last outcome of the softmax is to outlast the horizon.

    A piece's mass is no density, so it is spread by the constant hazards that give that mass; the last
    piece's go on past the horizon. The ranking loss is not proper: it buys concordance with calibration.
    """

    def __init__(self, width: int, axis: TimeAxis) -> None:
        super().__init__(width, axis, linear=False)
        self.offsets = Offsets(width, self.marginal.numel() + 1)

    def masses(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        """The chance of ending in each piece, (batch, causes, pieces), and after it, (batch, 1, pieces)."""
        in_piece = self.marginal.exp() * self.lengths.to(latent.dtype)  # the marginal's cumulative hazards
        total = in_piece.sum(0)
        log_mass = torch.log(in_piece / total * -torch.expm1(-total)) - (total.cumsum(0) - total)
        logits = torch.cat([log_mass.flatten(), -total.sum(0, keepdim=True)]) + self.offsets(latent)
        mass = logits.clamp(-LOGIT_LIMIT, LOGIT_LIMIT).softmax(1)
        ends, outlasts = mass[:, :-1].unflatten(1, (self.axis.causes, -1)), mass[:, -1:]
        later = torch.cat([ends.sum(1)[:, 1:], outlasts], 1).flip(1).cumsum(1).flip(1)
        return ends, later[:, None]

    def log_hazards(self, latent: Tensor) -> Tensor:
        ends, later = self.masses(latent)
        any_cause = ends.sum(1, keepdim=True)
        cumulative = F.softplus(any_cause.log() - later.log())  # log S before the piece less log S after it
        return (ends / any_cause).log() + cumulative.log() - self.lengths.log().to(latent.dtype)

    def loss(self, latent: Tensor, duration: Tensor, cause: Tensor) -> Tensor:
        likelihood = super().loss(latent, duration, cause)
        return LIKELIHOOD_SHARE * likelihood + (1 - LIKELIHOOD_SHARE) * self.ranking(latent, duration, cause)

    def ranking(self, latent: Tensor, duration: Tensor, cause: Tensor) -> Tensor:
        """The mean over pairs of exp((F_j - F_i) / scale) in the piece where i ended, if j lasted longer.

        The exponential factorises, so running sums over j replace the (batch, batch) matrix of pairs.
        """
        rising, order = (-duration).sort()  # the longest first
        incidence = self.masses(latent)[0].cumsum(2)[order]  # (batch, causes, pieces)
        weight = torch.exp(incidence / RANKING_SCALE)
        longer = F.pad(weight.cumsum(0), (0, 0, 0, 0, 1, 0))[torch.searchsorted(rising, rising)]
        return (self.events(duration, cause)[order] * longer / weight).sum() / len(duration) ** 2
