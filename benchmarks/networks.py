"""A whole training step (encoder, head, gradients, optimiser) beside the same network written plainly."""

import copy
from collections.abc import Iterable
from functools import partial

import torch
from torch import nn

from benchmarks.timing import Row, race, show
from bookcast.networks.encoders.cnn_lstm import CNNLSTM
from bookcast.networks.encoders.conv_transformer import ConvTransformer
from bookcast.networks.heads.classes import ClassHead
from bookcast.networks.heads.monotone import MonotoneHead
from bookcast.networks.heads.survival import TimeAxis
from tests.support.plain_networks import PlainCNNLSTM, PlainConvTransformer

FEATURES = 80


def training_step(encoder, head, x, targets):
    optimiser = torch.optim.AdamW(nn.ModuleList([encoder, head]).parameters(), fused=True)

    def step():
        optimiser.zero_grad()
        head.loss(encoder(x), *targets).backward()
        optimiser.step()

    return step


def compare(encoder, make_plain, head, x, targets, rounds):
    """The time of a step of each, and how far apart their outputs are."""
    plain = make_plain(copy.deepcopy(encoder))
    with torch.no_grad():
        ours, theirs = encoder(x), plain(x)
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)
    head.start(*targets)
    steps = [training_step(network, copy.deepcopy(head), x, targets) for network in (encoder, plain)]
    return race(*steps, rounds=rounds), f"outputs, within {(ours - theirs).abs().max():.0e}"


def conv_transformer(window, batch, target, rounds):
    duration = torch.empty(batch, dtype=torch.float64).log_normal_(2, 3).clamp(max=60)
    cause = (duration < 60).long()
    encoder, plain = ConvTransformer(FEATURES, window), partial(PlainConvTransformer, fused=True)
    nn.init.zeros_(encoder.top.age_bias)  # the fused kernel has no such bias; the encoder still learns it
    head = MonotoneHead(encoder.width, TimeAxis.fit(duration.numpy(), cause.numpy(), 60.0, 1e-6, causes=1))
    x = torch.randn(batch, window, FEATURES)
    times, agreement = compare(encoder, plain, head, x, (duration, cause), rounds)
    work = f"Conv-Transformer training step, window {window}, batch {batch}"
    return Row(work, "fused scaled_dot_product_attention", *times, target, agreement)


def cnn_lstm(batch=1024):
    encoder = CNNLSTM(40, 10)
    x, label = torch.randn(batch, 10, 40), torch.randint(3, (batch,))
    times, agreement = compare(encoder, PlainCNNLSTM, ClassHead(encoder.width), x, (label,), rounds=6)
    return Row(f"CNN-LSTM training step, batch {batch}", "plain nn.Conv2d", *times, 2, agreement)


def rows() -> Iterable[Row]:
    torch.manual_seed(0)
    yield conv_transformer(window=50, batch=256, target=3, rounds=10)
    yield conv_transformer(window=500, batch=64, target=25, rounds=4)
    yield conv_transformer(window=1000, batch=64, target=40, rounds=3)
    yield cnn_lstm()


if __name__ == "__main__":
    show(rows())
