"""Proportional hazards: Cox's model on raw features, DeepSurv on a network's."""

import torch
from torch import Tensor

from bookcast.networks.heads.hazard import LOG_HAZARD_LIMIT, HazardHead
from bookcast.networks.heads.offsets import Offsets
from bookcast.networks.heads.survival import TimeAxis


class CoxHead(HazardHead):
    """The inputs multiply the hazard by the same factor at all times.

    The partial likelihood learns that factor alone. `finish` then fits the baseline, as a hazard that is
    constant between knots and goes on past the last: Breslow's steps would have no density.
    """

    competing = False

    def __init__(self, width: int, axis: TimeAxis) -> None:
        super().__init__(width, axis, linear=False)
        self.offsets = Offsets(width, 1, bias=False)  # a bias would cancel in the partial likelihood

    def loss(self, latent: Tensor, duration: Tensor, cause: Tensor) -> Tensor:
        """The negative partial log-likelihood per event, with the batch's risk sets and Breslow's ties."""
        rising, order = (-duration).sort()  # the longest first, so that a risk set is a prefix
        log_risk, ended = self.offsets(latent)[order, 0], self.ended(cause)[order, 0]
        last_tie = torch.searchsorted(rising, rising, right=True) - 1
        return ((log_risk.logcumsumexp(0)[last_tie] - log_risk) * ended).sum() / ended.sum().clamp(min=1)

    @torch.no_grad()
    def finish(self, latent: Tensor, duration: Tensor, cause: Tensor) -> None:
        log_risk = self.offsets(latent)[:, 0].clamp(-LOG_HAZARD_LIMIT, LOG_HAZARD_LIMIT)
        self.fit_marginal(duration, cause, log_risk.double().exp())
