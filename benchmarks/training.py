"""The training loop, batches included: beside pycox, and beside its own bare step on a ready batch."""

import numpy as np
import torch
import torchtuples
from pycox.models import PCHazard

import bookcast as bc
from benchmarks.timing import Row, race, sample, show

GOOG = "lobster/LOBSTER_SampleFile_GOOG_2012-06-21_10.zip"


def started(kind, name, parts, **settings):
    """A trainer, and the samples that it draws from."""
    model = kind(name, **settings | {"steps": 1}).fit(*parts[:2], report=lambda _: None)
    model.recipe = model.recipe._replace(training=model.recipe.training.replace(steps=20_000))
    samples = model.samples(parts.train, "training")
    return model, samples, model.trainer(samples)


def beside_pycox(parts, batch):
    """One pass over the orders with one hidden layer of 64, dropout, AdamW, and the same knots."""
    plain = {"widths": (64,), "dropout": 0.2, "bottleneck": 0, "noise": 0.0, "augment": False}
    model, samples, trainer = started(bc.FillModel, "mlp", parts, batch=batch, **plain)
    numbers = samples.choose(len(samples) // batch * batch)
    x = model.network.scale_now(torch.from_numpy(samples.inputs_of(numbers).now)).numpy()
    duration, cuts = samples.column("duration", numbers), np.array([0, *model.fitted.outcomes.knots])
    piece = np.searchsorted(cuts[1:-1], duration)
    share = (duration - cuts[piece]) / np.diff(cuts)[piece]
    labels = piece, np.float32(samples.column("outcome", numbers) == 1), np.float32(share)
    network = torchtuples.practical.MLPVanilla(x.shape[1], [64], len(cuts) - 1, False, 0.2)
    peer = PCHazard(network, torch.optim.AdamW(network.parameters()))
    times = race(lambda: trainer.run(0, len(x) // batch), lambda: peer.fit(x, labels, batch, verbose=False))
    sizes = {sum(weights.numel() for weights in each.parameters()) for each in (model.network, network)}
    assert len(sizes) == 1
    work = f"training a hazard network, batches of {batch:,}"
    return Row(work, "pycox PCHazard", *times, 2, f"{len(x):,} orders, {sizes.pop():,} weights")


def beside_bare_step(kind, name, parts, steps, **settings):
    """The loop's own step, optimiser included, on one batch that is already scaled and in the cache."""
    *_, trainer = started(kind, name, parts, **settings)
    ready = next(trainer.batches(np.random.default_rng(0), 0, 1))

    def bare():
        for _ in range(steps):
            trainer.step(*ready)

    work = f"training loop, {kind.job}, {name}{', paper preset' * bool(settings)}"
    times = race(lambda: trainer.run(0, steps), bare, rounds=10)
    return Row(work, "its bare step", *times, 0.85, f"{steps} steps")


def rows():
    parts = bc.split(sample(GOOG))
    yield beside_pycox(parts, 256)
    yield beside_pycox(parts, 1024)
    yield beside_bare_step(bc.FillModel, "mlp", parts, 300)
    yield beside_bare_step(bc.FillModel, "conv-transformer", parts, 100)
    yield beside_bare_step(bc.MoveModel, "mlp", parts, 300)
    yield beside_bare_step(bc.MoveModel, "cnn-lstm", parts, 20)
    yield beside_bare_step(bc.MoveModel, "mlp", parts, 10, preset="paper")


if __name__ == "__main__":
    show(rows())
