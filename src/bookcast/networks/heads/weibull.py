"""Accelerated failure time: a Weibull distribution whose scale the inputs stretch."""

import math

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor, nn

from bookcast.networks.heads.offsets import Offsets
from bookcast.networks.heads.survival import SurvivalHead, TimeAxis

LOG_LIMIT = 40.0  # of the cumulative hazard: short of where float32 rounds it to zero or infinity


class WeibullHead(SurvivalHead):
    """S(t) = exp(-(t / scale) ** shape) at every time; the knots play no part."""

    marginal: Tensor  # the log shape and the log scale with no inputs

    def __init__(self, width: int, axis: TimeAxis) -> None:
        super().__init__(width, axis)
        self.register_buffer("marginal", torch.zeros(2))
        self.shape_offset = nn.Parameter(torch.zeros(()))
        self.scale_offset = Offsets(width, 1)

    def log_shape(self) -> Tensor:
        return self.marginal[0] + self.shape_offset

    def log_scale(self, latent: Tensor) -> Tensor:
        """(batch, 1). Offsets are in units of the marginal's spread in log time, be that hours or decades."""
        return self.marginal[1] + self.scale_offset(latent) / self.marginal[0].exp()

    def forward(self, latent: Tensor, times: Tensor) -> Tensor:
        log_time = times.to(latent.dtype).log()  # minus infinity at zero, which gives F = 0
        cumulative = torch.exp(self.log_shape().exp() * (log_time - self.log_scale(latent)))
        return -torch.expm1(-cumulative)[:, None]  # (batch, 1, times)

    def log_likelihood(self, latent: Tensor, duration: Tensor, cause: Tensor) -> Tensor:
        log_time = duration.clamp(min=self.axis.resolution).log().to(latent.dtype)[:, None]
        log_shape = self.log_shape()
        log_cumulative = (log_shape.exp() * (log_time - self.log_scale(latent))).clamp(-LOG_LIMIT, LOG_LIMIT)
        log_survival = -log_cumulative.exp()  # (batch, 1)
        log_density = log_shape + log_cumulative - log_time + log_survival
        log_incidence = torch.log(-torch.expm1(log_survival))
        return self.censored_likelihood(log_density, log_incidence, log_survival[:, 0], duration, cause)

    def start(self, duration: Tensor, cause: Tensor) -> None:
        """Maximum likelihood with no inputs. A shape fixes its best scale, so only the shape is sought."""
        log_time = duration.clamp(min=self.axis.resolution).log()
        at_events = log_time[self.ended(cause)[:, 0]]
        events, total = max(len(at_events), 0.5), float(at_events.sum())

        def log_scale(shape: float) -> float:
            return (float((shape * log_time).logsumexp(0)) - math.log(events)) / shape

        def loss(shape: float) -> float:
            return -len(at_events) * (math.log(shape) - shape * log_scale(shape)) - shape * total

        shape = minimize_scalar(loss, bounds=(0.02, 20), method="bounded").x
        self.marginal.copy_(torch.tensor([math.log(shape), log_scale(shape)]))
