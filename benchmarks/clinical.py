"""Cox, DeepSurv and DeepHit on three clinical data sets, beside their published concordance.

The data are as prepared by Katzman et al. (2018), and the figures are from Kvamme et al. (2019). Each of five
folds is scored once, by a network that was stopped on a fifth of the other four.
"""

import copy

import numpy as np
import torch
from sklearn.model_selection import KFold, train_test_split
from sklearn.preprocessing import StandardScaler
from torch import nn

from benchmarks.timing import sample
from bookcast.networks.encoders.mlp import MLP
from bookcast.networks.heads.cox import CoxHead
from bookcast.networks.heads.deephit import DeepHitHead
from bookcast.networks.heads.survival import TimeAxis
from bookcast.scores.concordance import concordance

PUBLISHED = {
    "cox": {"support": 0.598, "metabric": 0.628, "gbsg": 0.666},
    "deepsurv": {"support": 0.611, "metabric": 0.636, "gbsg": 0.674},
    "deephit": {"support": 0.642, "metabric": 0.675, "gbsg": 0.670},
}
ALLOWANCE = 0.02
MODELS = {"cox": ([], CoxHead), "deepsurv": ([64], CoxHead), "deephit": ([64], DeepHitHead)}
MOST_CATEGORIES = 10
BATCH, STEPS_A_CHECK, PATIENCE = 256, 10, 5


def fit(model, train, valid):
    (hidden, kind), (x, duration, cause) = MODELS[model], train
    encoder = MLP(x.shape[2], 1, hidden, dropout=0.2)
    head = kind(encoder.width, TimeAxis.fit(duration.numpy(), cause.numpy(), None, 0.01, causes=1))
    head.start(duration, cause)
    network = nn.Sequential(encoder, head)
    optimiser = torch.optim.AdamW(network.parameters(), lr=0.01, fused=True)
    lowest, waited = np.inf, 0
    while waited < PATIENCE:
        network.train()
        for batch in torch.randint(len(x), (STEPS_A_CHECK, BATCH)):
            optimiser.zero_grad()
            head.loss(encoder(x[batch]), duration[batch], cause[batch]).backward()
            optimiser.step()
        network.eval()
        loss, waited = head.loss(encoder(valid[0]), *valid[1:]).item(), waited + 1
        if loss < lowest:
            lowest, waited, best = loss, 0, copy.deepcopy(network)
    encoder, head = best.requires_grad_(False)
    head.finish(encoder(x), duration, cause)
    return encoder, head


def score(encoder, head, x, duration, cause):
    times = duration.unique()
    curves = head.double()(encoder(x).double(), times)[:, 0]
    return concordance(duration.numpy(), cause.numpy(), curves.numpy(), times.numpy())


def encode(column):
    """A column with few values is a category, such as race, and becomes indicators."""
    values = column.unique()
    return (column[:, None] == values[1:] if len(values) <= MOST_CATEGORIES else column[:, None]).float()


def cross_validate(model, path):
    """The time-dependent concordance on each fold."""
    torch.manual_seed(0)
    table = torch.from_numpy(np.loadtxt(path, delimiter=",", skiprows=1))
    *columns, duration, event = table.T
    features, cause = torch.cat([encode(column) for column in columns], 1).numpy(), event.long()
    scores = []
    for rest, test in KFold(5, shuffle=True, random_state=0).split(table):
        train, valid = train_test_split(rest, test_size=0.2, random_state=0)
        x = torch.from_numpy(StandardScaler().fit(features[train]).transform(features)).float()[:, None]
        train, valid, test = ((x[rows], duration[rows], cause[rows]) for rows in (train, valid, test))
        scores.append(score(*fit(model, train, valid), *test))
    return scores


if __name__ == "__main__":
    print(f"| model | data | concordance | deviation over folds | published | within {ALLOWANCE} |")
    print("|---|---|---|---|---|---|")
    for model, figures in PUBLISHED.items():
        for name, published in figures.items():
            scores = cross_validate(model, sample(f"survival/{name}.csv.gz"))
            mean, deviation = np.mean(scores), np.std(scores, ddof=1)
            met = "yes" if mean >= published - ALLOWANCE else "no"
            print(
                f"| {model} | {name} | {mean:.3f} | {deviation:.3f} | {published:.3f} | {met} |", flush=True
            )
