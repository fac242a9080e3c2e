"""Hazards that are constant between knots, one set for each cause. The last piece goes on for ever."""

import torch
from torch import Tensor, nn

from bookcast.networks.heads.offsets import Offsets
from bookcast.networks.heads.survival import SurvivalHead, TimeAxis

LOG_HAZARD_LIMIT = 40.0  # far beyond any real rate, and short of where float32 gives 0 / 0 or inf * 0
CHUNK = 65_536  # orders whose exposures are held at once


class HazardHead(SurvivalHead):
    """With `linear=False`, the latent itself is the (causes * pieces) log-hazard offsets from the marginal."""

    competing = True
    marginal: Tensor  # (causes, pieces) log-hazards in 1/seconds
    starts: Tensor
    lengths: Tensor
    caps: Tensor  # the lengths, but the last piece has no end

    def __init__(self, width: int, axis: TimeAxis, linear: bool = True) -> None:
        super().__init__(width, axis)
        edges = torch.tensor([0.0, *axis.knots], dtype=torch.float64)
        self.register_buffer("starts", edges[:-1].clone(), persistent=False)
        self.register_buffer("lengths", edges.diff(), persistent=False)
        edges[-1] = torch.inf
        self.register_buffer("caps", edges.diff(), persistent=False)
        self.register_buffer("marginal", torch.zeros(axis.causes, len(axis.knots)))
        self.offsets = Offsets(width, self.marginal.numel()) if linear else nn.Identity()

    def log_hazards(self, latent: Tensor) -> Tensor:
        """(batch, causes, pieces)"""
        offsets = self.offsets(latent).unflatten(1, (self.axis.causes, -1))
        return (self.marginal + offsets).clamp(-LOG_HAZARD_LIMIT, LOG_HAZARD_LIMIT)

    def forward(self, latent: Tensor, times: Tensor) -> Tensor:
        hazards = self.log_hazards(latent).exp()  # (batch, causes, pieces)
        spent = self._time_spent(times).T  # (pieces, times)
        if self.axis.causes == 1:
            return -torch.expm1(-(hazards @ spent))
        total = hazards.sum(1, keepdim=True)  # (batch, 1, pieces)
        reaches_piece = torch.exp(-(total @ self._time_spent(self.starts).T))
        ends_in_piece = -torch.expm1(-total.mT * spent)  # (batch, pieces, times)
        return (hazards / total * reaches_piece) @ ends_in_piece

    def log_likelihood(self, latent: Tensor, duration: Tensor, cause: Tensor) -> Tensor:
        log_hazards = self.log_hazards(latent)
        events = self.events(duration, cause)
        hazards = log_hazards.exp()
        result = (events * log_hazards - hazards * self._time_spent(duration)[:, None]).sum((1, 2))
        early = duration < self.axis.resolution
        if not early.any():
            return result
        total = hazards[:, :, :1].sum(1, keepdim=True)  # the first piece reaches at least to the resolution
        log_incidence = log_hazards[:, :, :1] + torch.log(-torch.expm1(-total * self.axis.resolution) / total)
        return torch.where(early, (events[:, :, :1] * log_incidence).sum((1, 2)), result)

    def start(self, duration: Tensor, cause: Tensor) -> None:
        self.fit_marginal(duration, cause, torch.ones_like(duration))

    def fit_marginal(self, duration: Tensor, cause: Tensor, risk: Tensor) -> None:
        """Events over exposure, for orders whose hazards are `risk` times the marginal."""
        # Half an event in every piece, and the longest order once more, keep the hazards above zero.
        events = torch.full_like(self.marginal, 0.5, dtype=torch.float64)
        exposure = self._time_spent(duration.max()[None])[0].clamp(
            min=self.axis.resolution
        ) * risk.mean().view(1)
        for durations, causes, risks in zip(*(x.split(CHUNK) for x in (duration, cause, risk)), strict=True):
            events += self.events(durations, causes).sum(0)
            exposure += risks @ self.exposure(durations, causes).double()
        self.marginal.copy_((events / exposure).log())

    def piece(self, duration: Tensor) -> Tensor:
        """The piece in which each duration ends. A knot belongs to the piece before it."""
        return torch.bucketize(duration, self.starts[1:])

    def events(self, duration: Tensor, cause: Tensor) -> Tensor:
        """(batch, causes, pieces): 1 where the order ended, else 0."""
        events = self.marginal.new_zeros(len(cause), *self.marginal.shape)
        piece = self.piece(duration)[:, None, None].expand(-1, self.axis.causes, 1)
        return events.scatter_(2, piece, self.ended(cause)[:, :, None].to(events.dtype))

    def exposure(self, duration: Tensor, cause: Tensor) -> Tensor:
        """(batch, pieces): seconds at risk. With `events`, the data of an equivalent Poisson regression.

        An event below the resolution is put in the middle of it.
        """
        resolution = self.axis.resolution
        early_event = (duration < resolution) & self.ended(cause).any(1)
        return self._time_spent(duration.masked_fill(early_event, resolution / 2))

    def _time_spent(self, times: Tensor) -> Tensor:
        """(times, pieces): how much of each piece lies before each time."""
        spent = (times[:, None] - self.starts).clamp(min=0)
        return torch.minimum(spent, self.caps).to(self.marginal.dtype)
