"""The monotone decoder: a network that can only rise with log time gives the logit of F.

Each cause has its own curve, weighted by a softmax. A positive multiple of log time in the logit makes a
curve run from exactly 0 to exactly 1, and carries it on past the last knot.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from torch import Tensor, nn

from bookcast.networks.heads.hazard import HazardHead
from bookcast.networks.heads.offsets import Offsets
from bookcast.networks.heads.survival import SurvivalHead, TimeAxis

UNITS = 24  # in each of the two hidden layers
SMALLEST_WEIGHT = 0.01  # at the start: a weight that is learned by its log could not come back from zero
NARROWEST_STEP = 0.01  # in log time: knots on tied durations can all but coincide
HIDDEN_GAIN = 0.2  # shifting the hidden layers overfits sooner than scaling the heights does
LOG_SCALE_LIMIT = 8.0
TINY = 1e-30  # stands for zero under a logarithm


class Positive(nn.Module):
    """Positive weights, learned as the log of a factor on their start, to which weight decay then pulls."""

    start: Tensor

    def __init__(self, start: Tensor) -> None:
        super().__init__()
        self.register_buffer("start", start)
        self.log_factor = nn.Parameter(torch.zeros_like(start))

    def forward(self) -> Tensor:
        return self.start * self.log_factor.exp()


class MonotoneHead(SurvivalHead):
    competing = True
    origin: Tensor
    gains: Tensor
    anchor: Tensor

    def __init__(self, width: int, axis: TimeAxis) -> None:
        super().__init__(width, axis)
        # The inputs shift both hidden layers, the logits and the shares of the causes, and scale the heights.
        self.sizes = [UNITS, UNITS, axis.causes, axis.causes, axis.causes * (UNITS + 1)]
        self.offsets = Offsets(width, sum(self.sizes))
        gains = F.pad(torch.full((2 * UNITS,), HIDDEN_GAIN), (0, sum(self.sizes[2:])), value=1)
        self.register_buffer("gains", gains, persistent=False)
        # The first layer starts as a staircase in log time, and the second as nearly a copy of it.
        centres = self._log_times(UNITS).float()
        self.register_buffer("origin", F.pad(centres, (0, sum(self.sizes) - UNITS)))
        self.steepness = Positive(0.6 / torch.gradient(centres)[0].clamp(min=NARROWEST_STEP))
        self.mixing = Positive(torch.eye(UNITS) + SMALLEST_WEIGHT)
        self.heights = Positive(
            torch.full((axis.causes, UNITS + 1), SMALLEST_WEIGHT)
        )  # the last is log time's
        # Heights are measured down from the horizon, so that scaling one leaves the later curve in place.
        self.register_buffer("anchor", torch.zeros(UNITS + 1), persistent=False)
        self.anchor = self._basis(centres[None, -1:], centres, torch.zeros(UNITS))[0][0].detach()

    def forward(self, latent: Tensor, times: Tensor) -> Tensor:
        times = times.to(latent.dtype)
        centres, bias, level, shares, heights = self._given(latent)
        basis, _, _ = self._basis(times.clamp(min=TINY).log()[:, None], centres[:, None], bias[:, None])
        logit = heights @ basis.mT + level[..., None]  # (batch, causes, times)
        return shares.softmax(1)[..., None] * logit.sigmoid() * (times > 0)

    def log_likelihood(self, latent: Tensor, duration: Tensor, cause: Tensor) -> Tensor:
        log_time = duration.clamp(min=self.axis.resolution).log().to(latent.dtype)[:, None]
        centres, bias, level, shares, heights = self._given(latent)
        basis, first, second = self._basis(log_time, centres, bias)
        logit = (heights * basis[:, None]).sum(2) + level  # (batch, causes)
        # d logit / d log time, by the chain rule from the first layer up, so one backward pass is enough
        slope = (1 - first * first) * self.steepness()
        slope = (1 - second * second) * (slope @ self.mixing())
        slope = (heights * F.pad(slope, (0, 1), value=1)[:, None]).sum(2)

        log_rest = -F.softplus(logit)  # of one less each cause's own curve
        log_incidence, log_survival = log_rest + logit, log_rest[:, 0]
        if self.axis.causes > 1:
            log_shares = shares.log_softmax(1)
            log_incidence, log_survival = log_shares + log_incidence, (log_shares + log_rest).logsumexp(1)
        log_density = log_incidence + log_rest + slope.log() - log_time
        return self.censored_likelihood(log_density, log_incidence, log_survival, duration, cause)

    @torch.no_grad()
    def start(self, duration: Tensor, cause: Tensor) -> None:
        """Fit the last layer to the marginal's curves."""
        marginal = HazardHead(0, self.axis).to(duration.device, torch.float64)
        marginal.start(duration, cause)
        dense, earliest = self._log_times(8 * UNITS), math.log(self.axis.resolution)
        log_time = torch.cat([dense[0] - torch.arange(1, 20), dense]).clamp(min=earliest)
        log_time = log_time.unique().to(duration.device)
        incidence = marginal(duration.new_zeros(1, 0), F.pad(log_time.exp(), (0, 1), value=1 / TINY))[0]
        curves = incidence[:, :-1] / incidence[:, -1:]  # (causes, times)

        centres, bias, levels, shares, _ = self.origin.split(self.sizes)
        basis = self._basis(log_time.to(centres.dtype)[:, None], centres, bias)[0].double()
        basis[:, -1] = log_time - self.anchor[-1]  # in full precision, since times may be very close
        for index, curve in enumerate(curves.cpu().numpy()):
            weights, levels[index] = _fit_logit(basis.cpu().numpy(), curve)
            self.heights.start[index] = torch.from_numpy(weights)
        shares.copy_(incidence[:, -1].log())

    def _given(self, latent: Tensor) -> tuple[Tensor, ...]:
        """Each order's centres, bias, levels and shares, and its heights: (batch, causes, units + 1)."""
        *shifts, scales = self.origin.addcmul(self.gains, self.offsets(latent)).split(self.sizes, 1)
        scales = F.hardtanh(scales, -LOG_SCALE_LIMIT, LOG_SCALE_LIMIT).exp()
        return *shifts, self.heights() * scales.unflatten(1, (self.axis.causes, -1))

    def _basis(self, log_time: Tensor, centres: Tensor, bias: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """What the heights multiply, (..., units + 1), and the two hidden layers, (..., units)."""
        first = torch.tanh(self.steepness() * (log_time - centres))
        second = torch.tanh(first @ self.mixing() + bias)
        return torch.cat([second, log_time.expand_as(second[..., :1])], -1) - self.anchor, first, second

    def _log_times(self, count: int) -> Tensor:
        """Points that are as dense as the knots, from well before the first to the last."""
        log_knots = np.log(self.axis.knots)
        edges = np.concatenate([log_knots[0] - [4.0, 1.5], log_knots])
        return torch.from_numpy(np.interp(np.linspace(0, len(edges) - 1, count), range(len(edges)), edges))


def _fit_logit(basis: np.ndarray, curve: np.ndarray) -> tuple[np.ndarray, float]:
    """Positive weights and a level that make sigmoid(basis @ weights + level) likeliest under `curve`.

    This is ordinal logistic regression on the steps of the curve, a convex problem.
    """
    mass = np.diff(curve, prepend=0, append=1)
    below, above, between = mass[:-1], mass[1:], mass[1:-1]
    centre = np.average(basis, 0, below + above)  # centring makes the level nearly independent of the weights
    design = np.column_stack([basis - centre, np.ones(len(basis))])
    steps = np.diff(design, axis=0)

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logit, gap = design @ parameters, -np.expm1(-steps @ parameters)
        value = below @ log_expit(logit) + above @ log_expit(-logit) + between @ np.log(gap)
        gradient = (below * expit(-logit) - above * expit(logit)) @ design + between * (1 / gap - 1) @ steps
        return -value, -gradient

    bounds = [(SMALLEST_WEIGHT, None)] * basis.shape[1] + [(None, None)]
    best = minimize(loss, np.full(len(bounds), 0.1), jac=True, bounds=bounds, method="L-BFGS-B").x
    return best[:-1], float(best[-1] - centre @ best[:-1])
