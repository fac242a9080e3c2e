"""Hazards that are constant between knots, one set for each cause. The last piece goes on for ever."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bookcast.networks.heads.offsets import Offsets
from bookcast.networks.heads.survival import SurvivalHead, TimeAxis

LOG_HAZARD_LIMIT = 40.0  # far beyond any real rate, and short of where float32 gives 0 / 0 or inf * 0
CHUNK = 65_536  # orders whose exposures are held at once


class HazardHead(SurvivalHead):
    """With `linear=False`, the latent is the (causes * pieces) log-hazard offsets from the marginal."""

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
        return F.hardtanh(self.marginal + offsets, -LOG_HAZARD_LIMIT, LOG_HAZARD_LIMIT)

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
        log_hazards, resolution = self.log_hazards(latent), self.axis.resolution
        spent = self._time_spent(duration.clamp(min=resolution))
        cumulative = (log_hazards.exp().sum(1) * spent).sum(1, keepdim=True)  # (batch, 1)
        at_end = log_hazards.take_along_dim(self.piece(duration)[:, None, None], 2)[..., 0]  # (batch, causes)
        log_density = at_end - cumulative
        # Needed at the resolution only, and up to there the hazards are constant.
        log_incidence = at_end + torch.log(-torch.expm1(-cumulative) / cumulative * resolution)
        return self.censored_likelihood(log_density, log_incidence, -cumulative[:, 0], duration, cause)

    def loss(self, latent: Tensor, duration: Tensor, cause: Tensor) -> Tensor:
        """The loss of the equivalent Poisson regression, which takes far fewer operations.

        It is the mean negative log-likelihood, but for events below the resolution. There it is off by a
        constant, and by about the square of their probability over 24.
        """
        log_hazards = self.log_hazards(latent)
        expected = log_hazards.exp() * self.exposure(duration, cause)[:, None]
        return (expected - self.events(duration, cause) * log_hazards).sum() / len(duration)

    def start(self, duration: Tensor, cause: Tensor) -> None:
        self.fit_marginal(duration, cause, torch.ones_like(duration))

    def fit_marginal(self, duration: Tensor, cause: Tensor, risk: Tensor) -> None:
        """Events over exposure, for orders whose hazards are `risk` times the marginal."""
        # A tenth of an event in every piece, and the longest order once more, keep the hazards above zero.
        events = torch.full_like(self.marginal, 0.1, dtype=torch.float64)
        longest = self._time_spent(duration.max()[None])[0].double()
        exposure = longest.clamp(min=self.axis.resolution) * risk.mean()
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
        spent = (times[:, None] - self.starts).relu_()
        return torch.minimum(spent, self.caps).to(self.marginal.dtype)
