import itertools

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from bookcast.errors import BookcastError
from bookcast.networks.encoders import recurrent
from bookcast.networks.encoders.affine import affine
from bookcast.networks.encoders.attention_lstm import AttentionLSTM
from bookcast.networks.encoders.bin_ctabl import BiNCTABL
from bookcast.networks.encoders.causal import CausalConvolution
from bookcast.networks.encoders.cnn import CNN
from bookcast.networks.encoders.cnn_lstm import CNNLSTM, DeepLOB
from bookcast.networks.encoders.conv_transformer import ConvTransformer
from bookcast.networks.encoders.dropout import Dropout
from bookcast.networks.encoders.flat import Flat
from bookcast.networks.encoders.lstm import LSTM
from bookcast.networks.encoders.mlp import MLP
from bookcast.networks.heads.classes import ClassHead
from tests.support.plain_networks import PlainCNNLSTM, PlainConvTransformer

ENCODERS = [Flat, MLP, CNN, LSTM, AttentionLSTM, ConvTransformer, CNNLSTM, DeepLOB, BiNCTABL]


def windows(window, features=8):
    return torch.randn(3, window, features, dtype=torch.float64, requires_grad=True)


def assert_same_value_and_gradients(ours, theirs, inputs):
    torch.testing.assert_close(ours, theirs, atol=1e-10, rtol=0)
    direction = torch.randn_like(ours)
    gradients = (torch.autograd.grad(output, inputs, direction) for output in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-9, rtol=0)


@pytest.mark.parametrize("window", [1, 2, 10, 28])
@pytest.mark.parametrize("kind", ENCODERS)
def test_a_window_becomes_one_vector_whatever_else_is_in_the_batch(kind, window):
    """A later window holds an earlier one's future, so nothing may pass between the windows of a batch."""
    encoder, x = kind(8, window).double(), windows(window)
    latent = encoder(x)
    assert latent.shape == (3, encoder.width)
    torch.testing.assert_close(encoder(x[:1]), latent[:1])


@pytest.mark.parametrize("kind", ENCODERS)
def test_every_row_and_every_parameter_counts(kind):
    encoder, x = kind(8, 10).double(), windows(10)
    encoder(x).square().sum().backward()
    assert x.grad.abs().sum((0, 2)).all()
    assert [name for name, parameter in encoder.named_parameters() if not parameter.grad.any()] == []


@pytest.mark.parametrize("kind", ENCODERS)
def test_a_window_that_never_changes_has_finite_gradients(kind):
    encoder = kind(8, 10)
    encoder(torch.zeros(2, 10, 8, requires_grad=True)).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in encoder.parameters())


@pytest.mark.parametrize(
    ("kind", "options", "count"),
    [(MLP, {"widths": (512, 1024, 1024, 64)}, 1_846_019), (CNNLSTM, {}, 60_947), (BiNCTABL, {}, 11_446)],
)
def test_sizes_are_the_published_ones(kind, options, count):
    encoder = kind(40, 10, **options)
    network = nn.Sequential(encoder, ClassHead(encoder.width, linear=kind is not BiNCTABL))
    assert sum(parameter.numel() for parameter in network.parameters()) == count


@pytest.mark.parametrize(("kernel", "dilation"), [(1, 1), (3, 1), (3, 2), (5, 4)])
def test_a_causal_convolution_is_conv1d_padded_on_the_left(kernel, dilation):
    convolution, x = CausalConvolution(8, 4, kernel, dilation).double(), windows(9)
    weight = convolution.weight.view(4, kernel, 8).mT
    expected = F.conv1d(
        F.pad(x.mT, ((kernel - 1) * dilation, 0)), weight, convolution.bias, dilation=dilation
    )
    torch.testing.assert_close(convolution(x), expected.mT)
    torch.testing.assert_close(convolution.last(x), expected[..., -1])


@pytest.mark.parametrize(("window", "kernel"), [(9, 3), (10, 3), (50, 3), (17, 2)])
def test_the_cnn_is_the_last_row_of_dilated_convolutions(window, kernel):
    encoder, x = CNN(8, window, kernel=kernel).double(), windows(window)

    def convolve(layer, rows, dilation):
        weight = layer.weight.unflatten(1, (kernel, -1)).mT
        return F.conv1d(
            F.pad(rows, ((kernel - 1) * dilation, 0)), weight, layer.bias, dilation=dilation
        ).relu()

    rows = convolve(encoder.first, x.mT, 1)
    for depth, layer in enumerate(encoder.rest, 1):
        rows = rows + convolve(layer, rows, kernel**depth)
    assert_same_value_and_gradients(encoder(x), rows[..., -1], [x, *encoder.parameters()])


@pytest.mark.parametrize("sparse", [False, True])
def test_no_row_of_the_conv_transformer_sees_a_later_one(sparse):
    encoder = ConvTransformer(8, 12, dilation=2, convolutions=3, layers=3, sparse=sparse).double()
    x = windows(12)
    changed = torch.cat([x[:, :7], windows(5)], 1)
    before, after = (encoder.top(encoder.inner(rows)) for rows in (x, changed))
    torch.testing.assert_close(before[:, :7], after[:, :7])
    assert not torch.allclose(before[:, 7], after[:, 7])


@pytest.mark.parametrize(
    ("window", "heads", "kernel", "dilation"),
    [(1, 4, 3, 1), (12, 1, 1, 1), (12, 4, 3, 1), (12, 2, 2, 3), (12, 8, 5, 4)],
)
def test_folded_attention_is_the_last_row_of_the_full_one(window, heads, kernel, dilation):
    for convolutions, layers, sparse in itertools.product([1, 3], [1, 2], [False, True]):
        encoder = ConvTransformer(
            8, window, 16, heads, kernel, dilation, convolutions, layers, sparse
        ).double()
        x = windows(window)
        full = encoder.top(encoder.inner(x))[:, -1]
        assert_same_value_and_gradients(encoder(x), full, [x, *encoder.parameters()])


def test_the_heatmap_holds_the_weights_that_predict():
    encoder, x = ConvTransformer(8, 12, sparse=True).double(), windows(12)
    weights, layer = encoder.attention(x), encoder.top
    ages = torch.arange(12)[:, None] - torch.arange(12)
    assert torch.equal(weights > 0, torch.isin(ages, torch.tensor([0, 1, 2, 4, 8])).expand_as(weights))
    attended = torch.einsum("bht,bths->bhs", weights[:, :, -1], layer.value(x).unflatten(2, (4, -1)))
    torch.testing.assert_close(encoder(x), (layer.own(x[:, -1]) + layer.merge(attended.flatten(1))).relu())


@pytest.mark.parametrize(
    ("kind", "plain", "window", "features"),
    [
        (ConvTransformer, PlainConvTransformer, 50, 7),
        (CNNLSTM, PlainCNNLSTM, 10, 40),
        (CNNLSTM, PlainCNNLSTM, 3, 4),
        (CNNLSTM, PlainCNNLSTM, 20, 12),
    ],
)
def test_a_folded_network_equals_the_plain_one(kind, plain, window, features):
    encoder, x = kind(features, window).double(), windows(window, features)
    assert_same_value_and_gradients(encoder(x), plain(encoder)(x), [x, *encoder.parameters()])


@pytest.mark.parametrize("slope", [None, 0.05])
@pytest.mark.parametrize("rows", [3, 10_000])
def test_a_product_is_the_same_by_either_route(rows, slope):
    layer, x = torch.nn.Linear(70, 33), torch.randn(rows, 70, requires_grad=True)
    plain = layer(x) if slope is None else torch.nn.functional.leaky_relu(layer(x), slope)
    quick, inputs = affine(x, layer.weight, layer.bias, slope), [x, *layer.parameters()]
    torch.testing.assert_close(quick, plain)
    gradients = (torch.autograd.grad(each.square().mean(), inputs) for each in (quick, plain))
    torch.testing.assert_close(*gradients, atol=1e-7, rtol=1e-4)


@pytest.mark.parametrize("kind", [LSTM, AttentionLSTM, DeepLOB])
def test_the_lstm_that_trains_is_the_one_that_predicts(kind, monkeypatch):
    monkeypatch.setattr(recurrent, "MOST_STATES", 1)
    monkeypatch.setattr(recurrent, "FEWEST_ROWS", 2)
    encoder, x = kind(8, 10).double(), windows(10)
    assert_same_value_and_gradients(encoder.train()(x), encoder.eval()(x), [x, *encoder.parameters()])


@pytest.mark.parametrize("rate", [0.05, 0.2, 0.9])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    dropout, x = Dropout(rate), torch.ones(50_001, 5)
    kept = dropout(x)
    assert (kept == 0).double().mean(0).tolist() == pytest.approx([rate] * 5, abs=0.008)
    assert kept.max() == pytest.approx(1 / (1 - rate), rel=1e-3)
    torch.testing.assert_close(kept.T.corrcoef(), torch.eye(5), atol=0.02, rtol=0)
    assert not torch.equal(kept, dropout(x))
    assert torch.equal(dropout.eval()(x), x)


@pytest.mark.parametrize(
    ("kind", "features", "options", "message"),
    [
        (CNN, 8, {"kernel": 1}, "use 2 or more"),
        (ConvTransformer, 8, {"heads": 5}, "multiple of 5"),
        (ConvTransformer, 8, {"layers": 0}, "at least 1"),
        (CNNLSTM, 6, {}, "four columns a level"),
    ],
)
def test_impossible_sizes_are_refused(kind, features, options, message):
    with pytest.raises(BookcastError, match=message):
        kind(features, 10, **options)
