"""What every head must do, whatever its weights."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bookcast.errors import BookcastError
from bookcast.networks.heads.classes import ClassHead
from bookcast.networks.heads.cox import CoxHead
from bookcast.networks.heads.deephit import RANKING_SCALE, DeepHitHead
from bookcast.networks.heads.hazard import HazardHead
from bookcast.networks.heads.monotone import MonotoneHead
from bookcast.networks.heads.survival import TimeAxis
from bookcast.networks.heads.weibull import WeibullHead

WIDTH, HORIZON, RESOLUTION = 3, 60.0, 1e-6
KINDS = [HazardHead, MonotoneHead, CoxHead, WeibullHead, DeepHitHead]
HEADS = [(kind, causes) for kind in KINDS for causes in ([1, 2] if kind.competing else [1])]
every_head = pytest.mark.parametrize(("kind", "causes"), HEADS)

AWKWARD_ORDERS = {  # durations and causes
    "zeros and ties": ([0, 0, 0, 1e-9, 1, 1, 1, 1, 60, 60] * 5, [0, 1, 2, 1, 0, 1, 1, 2, 0, 1] * 5),
    "all at zero": ([0] * 20, [1] * 20),
    "all tied": ([2] * 20, [1, 0] * 10),
    "tied but for rounding": (np.repeat(7 + 1e-12 * np.arange(4), 10), [1] * 40),
    "no event": ([60] * 20, [0] * 20),
    "one order": ([3], [1]),
    "nanoseconds to hours": (np.geomspace(1e-9, 3e4, 200), [1, 2] * 100),
}


def seconds(values):
    return torch.tensor(values, dtype=torch.float64)


def orders(count=2000):
    duration = torch.empty(count, dtype=torch.float64).log_normal_(1, 3).clamp(max=HORIZON)
    return duration, torch.randint(1, 3, (count,)) * (duration < HORIZON)


def started(kind, causes, duration, cause, horizon=HORIZON):
    head = kind(WIDTH, TimeAxis.fit(duration.numpy(), cause.numpy(), horizon, RESOLUTION, causes))
    head.start(duration, cause)
    return head


def shaken(head):
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return head


def likelihood(head, latent, times, cause):
    """Of one order, were it to end from `cause` at each time."""
    return head.log_likelihood(latent.expand(len(times), -1), times, torch.full(times.shape, cause)).exp()


@every_head
@torch.no_grad()
def test_curves_start_at_zero_never_fall_and_stay_below_one(kind, causes):
    head = shaken(started(kind, causes, *orders()))
    incidence = head(3 * torch.randn(50, WIDTH), seconds([0, *np.geomspace(1e-9, 1e6, 300)]))
    assert incidence.shape == (50, causes, 301)
    assert (incidence[..., 0] == 0).all()
    assert incidence.diff().min() > -3e-7
    assert incidence.sum(1).max() < 1 + 1e-6


@every_head
@torch.no_grad()
def test_the_density_integrates_to_the_incidence_and_survival_is_the_rest(kind, causes):
    head, latent = shaken(started(kind, causes, *orders())).double(), torch.randn(1, WIDTH).double()
    edges = seconds(np.union1d(np.geomspace(RESOLUTION, 10 * HORIZON, 3000), head.axis.knots))
    incidence = head(latent, edges)[0]
    for cause in range(1, causes + 1):
        at_once = likelihood(head, latent, seconds([0]), cause)
        later = likelihood(head, latent, (edges[1:] + edges[:-1]) / 2, cause) * edges.diff()
        torch.testing.assert_close(
            torch.cat([at_once, later]).cumsum(0), incidence[cause - 1], atol=0, rtol=1e-3
        )
    torch.testing.assert_close(likelihood(head, latent, edges, 0), 1 - incidence.sum(0))
    assert likelihood(head, latent, seconds([0]), 0) == 1


@every_head
@pytest.mark.parametrize("case", AWKWARD_ORDERS)
def test_awkward_orders_and_wild_inputs_give_finite_numbers(kind, causes, case):
    duration, cause = seconds(AWKWARD_ORDERS[case][0]), torch.tensor(AWKWARD_ORDERS[case][1])
    head = shaken(started(kind, causes, duration, cause, horizon=None))
    for scale in (1, 1000):
        latent = scale * torch.randn(len(duration), WIDTH, requires_grad=True)
        head.finish(latent, duration, cause)
        loss = head.loss(latent, duration, cause)
        gradients = torch.autograd.grad(loss, [latent, *head.parameters()])
        scores = head.log_likelihood(latent, duration, cause), head(latent, seconds([0, 1, 1e5]))
        assert all(values.isfinite().all() for values in (loss, *gradients, *scores))


@every_head
def test_a_missing_input_shows_in_the_loss(kind, causes):
    duration, cause = orders(100)
    latent = torch.randn(100, WIDTH).index_fill(0, duration.argmax(), torch.nan)
    assert shaken(started(kind, causes, duration, cause)).loss(latent, duration, cause).isnan()


@every_head
@torch.no_grad()
def test_a_head_starts_at_the_shares_in_its_data(kind, causes):
    duration = torch.empty(5000, dtype=torch.float64).exponential_(0.1)
    cause = 1 + (torch.rand(5000) < 0.7).long() * (causes - 1)
    times = seconds([0.1, 1, 10, 30])
    shares = [
        ((duration[:, None] <= times) & (cause == k + 1)[:, None]).float().mean(0) for k in range(causes)
    ]
    incidence = started(kind, causes, duration, cause, horizon=None)(torch.randn(1, WIDTH), times)[0]
    torch.testing.assert_close(incidence, torch.stack(shares), atol=0.015, rtol=0)


@every_head
@torch.no_grad()
def test_the_axis_and_the_state_are_all_of_a_head(kind, causes):
    head, latent, times = shaken(started(kind, causes, *orders())), torch.randn(4, WIDTH), seconds([0.1, 9])
    copy = kind(WIDTH, head.axis)
    copy.load_state_dict(head.state_dict())
    assert torch.equal(copy(latent, times), head(latent, times))


@pytest.mark.parametrize("kind", KINDS)
def test_with_one_cause_a_cancel_is_censoring(kind):
    (duration, cause), latent = orders(200), torch.randn(200, WIDTH)
    head = shaken(started(kind, 1, duration, cause))
    for score in (head.loss, head.log_likelihood):
        assert torch.equal(score(latent, duration, cause), score(latent, duration, cause % 2))


@pytest.mark.parametrize("kind", [CoxHead, WeibullHead])
def test_a_head_with_no_competing_form_refuses_two_causes(kind):
    with pytest.raises(BookcastError, match="competing risks"):
        started(kind, 2, *orders())


@pytest.mark.parametrize("causes", [1, 2])
def test_the_poisson_loss_is_the_likelihood_up_to_a_constant(causes):
    (duration, cause), latent = orders(), torch.randn(2000, WIDTH).double()
    duration[:200] = 0
    head = shaken(started(HazardHead, causes, duration, cause)).double()
    at_once = (head.ended(cause).any(1) & (duration < RESOLUTION)).double().mean()
    expected = at_once * np.log(RESOLUTION) - head.log_likelihood(latent, duration, cause).mean()
    assert head.loss(latent, duration, cause).item() == pytest.approx(expected.item(), abs=2e-4)


@pytest.mark.parametrize("causes", [1, 2])
@torch.no_grad()
def test_deephit_ranking_is_the_sum_over_pairs(causes):
    (duration, cause), latent = orders(60), torch.randn(60, WIDTH).double()
    duration = duration.round(decimals=1)
    head = shaken(started(DeepHitHead, causes, duration, cause)).double()
    incidence, total = head(latent, seconds(head.axis.knots)), 0
    for i in np.flatnonzero((cause > 0) & (cause <= causes)):
        risk = incidence[:, cause[i] - 1, np.searchsorted(head.axis.knots, duration[i].item())]
        total += torch.exp((risk[duration > duration[i]] - risk[i]) / RANKING_SCALE).sum()
    torch.testing.assert_close(head.ranking(latent, duration, cause), total / 60**2)


@given(st.lists(st.floats(0, 100) | st.sampled_from([0.0, 1.0, HORIZON]), max_size=80), st.booleans())
def test_knots_rise_from_the_resolution_to_the_horizon(durations, bounded):
    duration = np.repeat(durations, 3)
    knots = TimeAxis.fit(duration, np.ones(len(duration)), HORIZON if bounded else None, RESOLUTION, 1).knots
    assert knots[0] >= RESOLUTION
    assert (np.diff(knots) > 0).all()
    assert knots[-1] == (HORIZON if bounded else max([RESOLUTION, *durations]))


def test_the_class_head_starts_at_the_shares_and_applies_softmax_once():
    head, latent, label = ClassHead(WIDTH), torch.randn(10, WIDTH), torch.tensor([0] * 3 + [1] * 7)
    head.start(label)
    torch.testing.assert_close(head(latent)[0], torch.tensor([3.5, 7.5, 0.5]) / 11.5)
    expected = shaken(head)(latent)[range(10), label].log()
    torch.testing.assert_close(head.log_likelihood(latent, label), expected)
    torch.testing.assert_close(head.loss(latent, label), -expected.mean())
