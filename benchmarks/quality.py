"""The default models beside the usual alternatives, by walk-forward validation.

Only the first 80% of each sample is used, so the test part of a default study stays unseen. Each fold's
scores are cut into blocks, and differences are paired by block. `python -m benchmarks.quality [fills|moves]`.
"""

import re
import sys
import warnings

import lightgbm
import numpy as np
import polars as pl
import torch
import torchtuples
from pycox.models import PCHazard

import bookcast as bc
from benchmarks.timing import sample
from bookcast.datasets.split import FIRST, between, extent, walk_forward

SAMPLES = {
    "GOOG": "lobster/LOBSTER_SampleFile_GOOG_2012-06-21_10.zip",
    "AAPL": "lobster/LOBSTER_SampleFile_AAPL_2012-06-21_1.zip",
}
FOLDS, SEEDS, BLOCKS = 3, 3, 6  # blocks in each fold
# A small set that is known to work: the peers' inputs.
PLAIN = re.compile(
    r"spread|imbalance_1|idle|\w+_(size_\d|gap_\d|last_change)"
    r"|((own|other|bid|ask)_(adds|cancels|trades|hidden)|drift|travel)_(1ms|30ms|1s|30s)"
)


def arrays(model, parts):
    """For each part, the standardised plain features and the samples that they belong to."""
    samples = [model.samples(part, "benchmark") for part in parts]
    columns = [bool(PLAIN.fullmatch(name)) for name in model.recipe.inputs.now_names]
    features = [each.inputs_of(each.choose(len(each))).now[:, columns] for each in samples]
    mean, deviation = features[0].mean(0), features[0].std(0) + 1e-6
    return [((x - mean) / deviation, each) for x, each in zip(features, samples, strict=True)]


def column(samples, name):
    return samples.column(name, samples.choose(len(samples)))


def pc_hazard(model, parts, seed):
    """pycox's PCHazard on the same knots: one hidden layer of 64. Validation stops it, and picks its rate."""
    (x, train), (x_valid, valid), (x_test, test) = arrays(model, parts)
    cuts = np.array([0, *model.fitted.outcomes.knots])

    def labels(samples):
        duration = column(samples, "duration")
        piece = np.searchsorted(cuts[1:-1], duration)
        share = (duration - cuts[piece]) / np.diff(cuts)[piece]
        return piece, np.float32(column(samples, "outcome") == 1), np.float32(share)

    def fit(rate):
        torch.manual_seed(seed)
        network = torchtuples.practical.MLPVanilla(x.shape[1], [64], len(cuts) - 1, True, 0.2)
        peer = PCHazard(network, torchtuples.optim.Adam(rate))
        stopping = torchtuples.callbacks.EarlyStopping(patience=3)
        peer.fit(x, labels(train), 256, 30, [stopping], False, val_data=(x_valid, labels(valid)))
        return stopping.cur_best, peer

    _, peer = min(map(fit, (0.01, 0.001)), key=lambda fitted: fitted[0])
    hazards = torch.nn.functional.softplus(torch.from_numpy(peer.predict(x_test)).double()).numpy()
    piece, filled, share = labels(test)
    last = hazards[np.arange(len(piece)), piece]
    passed = hazards.cumsum(1)[np.arange(len(piece)), piece] - (1 - share) * last
    return filled * np.log(last / np.diff(cuts)[piece]) - passed


def plain_lightgbm(model, parts, seed):
    """LightGBM with its defaults, stopped early on validation."""
    (x, train), (x_valid, valid), (x_test, test) = arrays(model, parts)
    low, high = model.fitted.outcomes.edges
    y, y_valid, y_test = (
        (column(each, "change") > low) * 1 + (column(each, "change") >= high) for each in (train, valid, test)
    )
    parameters = {"objective": "multiclass", "num_class": 3, "seed": seed, "verbosity": -1}
    stopping, held_out = lightgbm.early_stopping(20, verbose=False), lightgbm.Dataset(x_valid, y_valid)
    trees = lightgbm.train(parameters, lightgbm.Dataset(x, y), 1000, [held_out], callbacks=[stopping])
    return np.log(trees.predict(x_test)[np.arange(len(y_test)), y_test])


def own(kind, name, **settings):
    def likelihoods(_, parts, seed):
        table = kind(name, seed=seed, **settings).fit(*parts[:2], report=lambda _: None).evaluate(parts.test)
        if kind is bc.FillModel:
            return table["log_likelihood"].to_numpy()
        return np.log(
            table.select("p_down", "p_flat", "p_up").to_numpy()[np.arange(len(table)), table["label"] + 1]
        )

    return likelihoods


# The paper's network, inputs and optimiser, on our labels; early stopping only helps it.
PAPER_MLP = {"features": "raw-book", "window": 10, "scaling": "min-max", "widths": (512, 1024, 1024, 64)}
PAPER_MLP |= {
    "dropout": 0.0,
    "weight_decay": 0.0,
    "average": 0,
    "augment": False,
    "steps": 1000,
    "patience": 3,
}
JOBS = {
    "fills": (
        bc.FillModel,
        "marginal",
        {name: own(bc.FillModel, name) for name in ("mlp", "conv-transformer", "trees")}
        | {"PCHazard": pc_hazard},
    ),
    "moves": (
        bc.MoveModel,
        "naive",
        {name: own(bc.MoveModel, name) for name in ("mlp", "conv-transformer", "trees", "logistic")}
        | {"plain LightGBM": plain_lightgbm, "the paper's MLP": own(bc.MoveModel, "mlp", **PAPER_MLP)},
    ),
}


def block_gains(job):
    kind, baseline, contenders = JOBS[job]
    for symbol, path in SAMPLES.items():
        days = bc.Days(list(bc.read(sample(path))))
        for fold, parts in enumerate(
            walk_forward(between(days, FIRST, extent(bc.split(days).test)[0]), FOLDS)
        ):
            inputs = kind("mlp", steps=1).fit(*parts[:2], report=lambda _: None)
            base = own(kind, baseline)(None, parts, 0)
            scored = ~column(inputs.samples(parts.test, "test"), "clock") if job == "fills" else slice(None)
            for name, contender in contenders.items():
                try:
                    gains = np.mean([contender(inputs, parts, seed) for seed in range(SEEDS)], 0) - base
                except bc.BookcastError:  # the paper's MLP needs ten levels
                    continue
                for block, part in enumerate(np.array_split(gains[scored], BLOCKS)):
                    yield {"symbol": symbol, "fold": fold, "block": block, "model": name, "gain": part.mean()}


def show(job):
    gains = pl.DataFrame(block_gains(job)).pivot("model", values="gain")
    print(
        f"\n| {job} | {' | '.join(SAMPLES)} | both | `mlp` less this, 95% interval |\n|---|---|---|---|---|"
    )
    for name in JOBS[job][2]:
        means = [gains.filter(symbol=symbol)[name].mean() for symbol in SAMPLES] + [gains[name].mean()]
        lead = (gains["mlp"] - gains[name]).drop_nulls().to_numpy()
        low, high = np.quantile(
            np.random.default_rng(0).choice(lead, (10_000, len(lead))).mean(1), [0.025, 0.975]
        )
        cells = ["" if mean is None else f"{mean:.3f}" for mean in means]
        print(f"| {name} | {' | '.join(cells)} | {lead.mean():+.3f} [{low:+.3f}, {high:+.3f}] |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for job in sys.argv[1:] or JOBS:
        show(job)
