"""Trained heads against a known distribution, lifelines, and published scores."""

import numpy as np
import pandas as pd
import pytest
import torch
from lifelines import CoxPHFitter, WeibullAFTFitter
from scipy import stats

from benchmarks import clinical
from bookcast.networks.encoders.mlp import MLP
from bookcast.networks.heads.cox import CoxHead
from bookcast.networks.heads.hazard import HazardHead
from bookcast.networks.heads.monotone import MonotoneHead
from bookcast.networks.heads.survival import TimeAxis
from bookcast.networks.heads.weibull import WeibullHead

HORIZON = 60.0


def lognormal_race(count, seed, causes):
    """Orders whose fill and cancel are log-normal, and the true mean log-likelihood.

    The inputs move the fill's centre and its spread, so hazards are not proportional.
    """
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1.5, 1.5, (count, 3))
    fill = stats.lognorm(2 * np.exp(0.3 * x[:, 2]), scale=np.exp(2 * x[:, 0] + np.abs(x[:, 1])))
    cancel = stats.lognorm(2.5, scale=np.exp(3 - x[:, 1]))
    ends = np.array([np.full(count, HORIZON), fill.rvs(random_state=rng), cancel.rvs(random_state=rng)])
    duration, cause = ends.min(0), ends.argmin(0)
    truth = sum(
        np.where(cause == number, law.logpdf(duration), law.logsf(duration))
        for number, law in enumerate([fill, cancel][:causes], 1)
    )
    return torch.tensor(x).float()[:, None], torch.tensor(duration), torch.tensor(cause), truth.mean()


def started(kind, width, duration, cause, causes=1):
    head = kind(width, TimeAxis.fit(duration.numpy(), cause.numpy(), HORIZON, 1e-6, causes))
    head.start(duration, cause)
    return head


@pytest.mark.parametrize("causes", [1, 2])
@pytest.mark.parametrize("kind", [HazardHead, MonotoneHead])
def test_a_flexible_head_comes_within_three_hundredths_of_a_nat_of_the_truth(kind, causes):
    x, duration, cause, _ = lognormal_race(50_000, 0, causes)
    encoder, steps = MLP(3, 1, widths=[32]), 400
    head = started(kind, encoder.width, duration, cause, causes)
    optimiser = torch.optim.Adam([*encoder.parameters(), *head.parameters()], lr=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for batch in torch.randint(len(x), (steps, 512)):
        optimiser.zero_grad()
        head.loss(encoder(x[batch]), duration[batch], cause[batch]).backward()
        optimiser.step()
        schedule.step()
    x, duration, cause, truth = lognormal_race(30_000, 1, causes)
    assert 0 < truth - head.log_likelihood(encoder(x), duration, cause).mean().item() < 0.03


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 3))
    fill = 10 * rng.weibull(0.7, len(x)) * np.exp(x @ [0.8, -0.4, 0])
    censoring = rng.exponential(50, len(x)).clip(max=HORIZON)
    return pd.DataFrame(x, columns=list("abc")).assign(
        duration=np.minimum(fill, censoring), event=fill < censoring
    )


def converged(kind, table):
    x = torch.tensor(table[list("abc")].to_numpy())
    targets = torch.tensor(table.duration.to_numpy()), torch.tensor(table.event.to_numpy()).long()
    head = started(kind, 3, *targets).double()
    optimiser = torch.optim.LBFGS(head.parameters(), max_iter=100, tolerance_change=1e-14)

    def loss():
        optimiser.zero_grad()
        value = head.loss(x, *targets)
        value.backward()
        return value.detach()

    optimiser.step(loss)
    head.finish(x, *targets)
    return head.requires_grad_(False), x, targets


def test_cox_agrees_with_lifelines(table):
    head, x, _ = converged(CoxHead, table)
    peer, times = CoxPHFitter().fit(table, "duration", "event"), np.array(head.axis.knots)
    np.testing.assert_allclose(head.offsets.weight[0], peer.params_, atol=1e-5)
    survival = 1 - head(x[:50], torch.tensor(times))[:, 0]
    np.testing.assert_allclose(survival.T, peer.predict_survival_function(table[:50], times), atol=0.01)


def test_tied_orders_share_a_risk_set():
    duration, cause = torch.tensor([1.0, 2, 2, 2, 3]).double(), torch.tensor([1, 1, 0, 1, 0])
    head = started(CoxHead, 1, duration, cause)
    torch.nn.init.ones_(head.offsets.weight)
    risk = torch.tensor([[1.0], [2], [3], [4], [5]])
    assert head.loss(risk.log(), duration, cause).item() == pytest.approx(
        -np.log(1 / 15 * 2 / 14 * 4 / 14) / 3
    )


def test_weibull_agrees_with_lifelines(table):
    head, x, targets = converged(WeibullHead, table)
    peer, times = WeibullAFTFitter().fit(table, "duration", "event"), np.array([0.01, 1, 10, 100])
    assert head.log_likelihood(x, *targets).sum().item() == pytest.approx(peer.log_likelihood_, abs=1e-3)
    survival = 1 - head(x[:50], torch.tensor(times))[:, 0]
    np.testing.assert_allclose(survival.T, peer.predict_survival_function(table[:50], times), atol=1e-4)


@pytest.mark.parametrize("model", clinical.MODELS)
def test_concordance_on_gbsg_is_near_the_published_one(sample_data, model):
    scores = clinical.cross_validate(model, sample_data / "survival/gbsg.csv.gz")
    assert np.mean(scores) > clinical.PUBLISHED[model]["gbsg"] - clinical.ALLOWANCE
