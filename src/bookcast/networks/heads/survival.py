"""What all heads for the time to a fill share: the time axis, and the methods that training calls."""

from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bookcast.errors import BookcastError

PIECES = 20
FEWEST_EVENTS = 5  # in one piece
SMALLEST_SHARE = 0.002  # of all events, in one piece


class TimeAxis(NamedTuple):
    knots: tuple[float, ...]  # rising right edges of the pieces, in seconds; the last is the horizon
    causes: int  # 1, or 2 where a cancel competes with the fill
    resolution: float  # seconds; of an earlier event we use only that it came before this

    @classmethod
    def fit(
        cls, duration: np.ndarray, cause: np.ndarray, horizon: float | None, resolution: float, causes: int
    ) -> "TimeAxis":
        """About 20 pieces, fewer where events are few. With no horizon, the longest duration stands for it.

        Knots are evenly spaced on a scale that is half log time and half the share of events passed: no
        piece spans many decades, and none is left to cover most of the events.
        """
        end = max(float(duration.max(initial=0)) if horizon is None else horizon, resolution)
        events = np.sort(duration[(cause > 0) & (cause <= causes) & (duration <= end)]).clip(resolution)
        fewest = max(FEWEST_EVENTS, int(SMALLEST_SHARE * len(events)))
        times = events[fewest - 1 :]
        knots: list[float] = []
        if len(times) and times[0] < times[-1]:
            scale = np.log(times / times[0]) / np.log(times[-1] / times[0]) + np.linspace(0, 1, len(times))
            passed = 0
            for knot in times[np.searchsorted(scale, np.linspace(0, 2, PIECES)[:-1])]:
                reached = int(np.searchsorted(events, knot, side="right"))
                if min(reached - passed, len(events) - reached) >= fewest:
                    knots.append(float(knot))
                    passed = reached
        if len(times) and 2 * times[-1] < min(end, duration.max()):
            knots.append(float(times[-1]))  # orders go on long after the last event, at a far lower hazard
        return cls((*knots, float(end)), causes, resolution)


class SurvivalHead(nn.Module):
    """A distribution of the time to an order's end, and of its cause, given the encoder's vector.

    `latent` is (batch, width). `duration` is float64 seconds. `cause` is int64: 0 censored, 1 fill, 2 cancel;
    on an axis with one cause, a cancel counts as censoring. Censoring is assumed to be independent of the
    event time, given the inputs.
    """

    competing: ClassVar[bool] = False  # whether the head has a form for two causes
    causes: Tensor  # 1, or 1 and 2

    def __init__(self, width: int, axis: TimeAxis) -> None:
        super().__init__()
        if axis.causes > 1 and not self.competing:
            raise BookcastError(f"{type(self).__name__} has no form for competing risks; censor the cancels")
        self.axis = axis
        self.register_buffer("causes", torch.arange(1, axis.causes + 1), persistent=False)

    def start(self, duration: Tensor, cause: Tensor) -> None:
        """Begin at the distribution of these training orders, whatever the inputs."""
        raise NotImplementedError

    def forward(self, latent: Tensor, times: Tensor) -> Tensor:
        """The chance of having ended from each cause by each time in seconds: (batch, causes, times)."""
        raise NotImplementedError

    def log_likelihood(self, latent: Tensor, duration: Tensor, cause: Tensor) -> Tensor:
        """(batch,): the log density in 1/seconds at an event, and log S where censored.

        Below the axis's resolution, an event gets log F(resolution) and a censored order gets zero.
        """
        raise NotImplementedError

    def loss(self, latent: Tensor, duration: Tensor, cause: Tensor) -> Tensor:
        """What training minimises. It differs in kind between heads: compare models by `log_likelihood`."""
        return -self.log_likelihood(latent, duration, cause).mean()

    def finish(self, latent: Tensor, duration: Tensor, cause: Tensor) -> None:
        """Fit, on training orders, whatever the loss leaves open. Call it before scoring."""

    def ended(self, cause: Tensor) -> Tensor:
        """(batch, causes): whether each order ended from each cause."""
        return cause[:, None] == self.causes

    def censored_likelihood(
        self,
        log_density: Tensor,
        log_incidence: Tensor,
        log_survival: Tensor,
        duration: Tensor,
        cause: Tensor,
    ) -> Tensor:
        """Each order's `log_likelihood`, from the curves at its duration or, if later, at the resolution.

        The density and the incidence are (batch, causes); the survival is (batch,).
        """
        ended, early = self.ended(cause), duration < self.axis.resolution
        at_event = (torch.where(early[:, None], log_incidence, log_density) * ended).sum(1)
        return torch.where(ended.any(1) | early, at_event, log_survival)
