"""Shapley values of groups of a model's inputs, against a background of other samples."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bookcast.errors import require
from bookcast.features.columns import columns
from bookcast.features.inputs import Inputs
from bookcast.features.windows import Batch

MOST_UNGROUPED = 48  # columns; beyond that, a feature's sides, levels and time scales count as one
MOST_AGES = 12  # bands of a window

Output = Callable[[Batch], np.ndarray]  # a number for each sample


class Players(NamedTuple):
    """A division of a model's inputs into the groups that share the credit for a prediction."""

    names: list[str]
    now: np.ndarray  # int64 (columns,): the player of each
    past: np.ndarray  # int64, which broadcasts to (window, columns)

    @classmethod
    def by_feature(cls, inputs: Inputs) -> "Players":
        """A feature is one player over the whole window."""
        feature = {name: name for name in inputs.now_names + inputs.past_names}
        if len(feature) > MOST_UNGROUPED:
            for sides in ("own", "other"), ("bid", "ask"):
                known = columns(inputs.feature_set.module.GROUPS, sides)
                feature |= {column.name: column.group.name for column in known if column.name in feature}
        names = list(dict.fromkeys(feature.values()))
        now, past = (
            np.array([names.index(feature[name]) for name in part], np.int64)
            for part in (inputs.now_names, inputs.past_names)
        )
        return cls(names, now, past)

    @classmethod
    def by_age(cls, inputs: Inputs) -> "Players":
        """A band of the window's steps is one player. Whatever describes the present has age 0."""
        bands = age_bands(inputs.window)
        names = [str(first) if first == last else f"{first}-{last}" for first, last in bands]
        band_of_step = np.searchsorted(bands[:, 1], np.arange(inputs.window)[::-1])
        return cls(names, np.zeros(len(inputs.now_names), np.int64), band_of_step[:, None])


def age_bands(window: int) -> np.ndarray:
    """(bands, 2): the first and last age of each. They widen with age."""
    edges = np.unique(np.geomspace(1, window, MOST_AGES).round().astype(np.int64))
    return np.column_stack([np.append(0, edges[:-1]), edges - 1])


def shapley_values(
    output: Output,
    samples: Batch,
    background: Batch,
    players: Players,
    step: Callable[[], None] = lambda: None,
) -> np.ndarray:
    """(samples, players). A row sums to the sample's output less the mean output of the `background`.

    Each sample meets each background sample once, and replaces its inputs a player at a time, in an order
    drawn from PyTorch's generator. `step` is called after each such round.
    """
    sampling = require("captum.attr", "explain").ShapleyValueSampling
    count, draws = len(samples.now), len(background.now)
    everyone = torch.ones(count, len(players.names), dtype=torch.float64)
    total = torch.zeros_like(everyone)
    for draw in range(draws):
        # Captum takes one order for all samples. Giving each another background keeps their errors apart.
        others = Batch(*(part[(np.arange(count) + draw) % draws] for part in background))
        total += sampling(_game(output, samples, others, players)).attribute(everyone, 0.0, n_samples=1)
        step()
    return total.numpy() / draws


def _game(output: Output, samples: Batch, others: Batch, players: Players) -> Callable[[Tensor], Tensor]:
    """The output when only some players are present, from a (samples, players) matrix of ones and zeros."""

    def worth(coalitions: Tensor) -> Tensor:
        present = coalitions.numpy() > 0
        now = np.where(present[:, players.now], samples.now, others.now)
        past = np.where(present[:, np.atleast_2d(players.past)], samples.past, others.past)
        return torch.from_numpy(output(Batch(np.ascontiguousarray(now), np.ascontiguousarray(past)))).double()

    return worth
