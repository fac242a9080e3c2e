import json
import shutil
import tomllib

import polars as pl
import pytest
from torch import nn

import bookcast as bc
from tests.support.studies import assert_same_scores, files_of_at_most, with_other_future
from tests.support.table import book_table

pytestmark = pytest.mark.usefixtures("quick")
SMALL = {"steps": 20, "workers": 1}
FLAGS = "--steps", 20, "--workers", 1


def market(days=5, events=2_000, **more):
    return bc.simulate(days, events, "large-tick", **more)


def predictions(run):
    return pl.read_parquet(run.folder / "predictions", glob=False, hive_partitioning=False)


def weights(run):
    return {file.parent.name: file.read_bytes() for file in run.folder.glob("models/*/weights.safetensors")}


def snapshot(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def fills(store, tmp_path_factory):
    return bc.train_fills(store, tmp_path_factory.mktemp("fills") / "run [1] 50%", **SMALL)


@pytest.fixture
def copy(fills, tmp_path):
    return shutil.copytree(fills.folder, tmp_path / "copy")


def test_the_run_folder(fills, store):
    scores = pl.read_csv((fills.folder / "scores.csv").read_bytes())
    assert scores.columns[:5] == ["model", "selected", "rcll", "gain", "gain_clock"]
    assert scores["model"].to_list() == ["marginal", "trees", "mlp", "conv-transformer"]
    table = predictions(fills)
    assert {"time", "row", "side", "at", "duration", "outcome", "p_fill_1s", "p_fill_60s"} < set(
        table.columns
    )
    assert table["date"].unique().to_list() == bc.read(store).dates[-1:]
    rcll = [-table.filter(model=name, at="moment")["log_likelihood"].mean() for name in scores["model"]]
    assert scores["rcll"].to_list() == pytest.approx(rcll)

    descriptions = (json.loads(file.read_bytes()) for file in fills.folder.glob("models/*/model.json"))
    best = min(descriptions, key=lambda model: model["fitted"]["validation_loss"])["name"]
    assert scores.filter("selected")["model"].item() == bc.load(fills.folder).name == best

    manifest = json.loads((fills.folder / "run.json").read_bytes())
    assert list(manifest["data"].values()) == [source.digest() for source in bc.read(store).sources]
    assert manifest["seeds"] == [0] and "torch" in manifest["versions"]
    assert "The data of SIMLARGE is simulated." in fills.report.read_text("utf-8")
    assert not list(fills.folder.rglob(".partial-*"))


def test_its_study_file_repeats_a_run(fills, cli, tmp_path):
    result = cli("run", fills.folder / "study.toml", "--out", tmp_path, "--workers", 1)
    assert_same_scores(tmp_path, fills.folder)
    assert (tmp_path / "study.toml").read_bytes() == (fills.folder / "study.toml").read_bytes()
    assert "was cut to 20 steps" in (tmp_path / "report.html").read_text("utf-8")
    assert result.stderr.splitlines()[-1] == "read 5 days: 10,000 rows, tick 0.01"  # though all was cached
    assert result.stdout.split()[:3] == ["model", "RCLL", "gain"]
    assert not {"-0.000", "null", "nan"} & set(result.stdout.split())


def test_changes_replace_what_a_runs_file_spells_out(fills, tmp_path):
    bc.run(fills.folder / "study.toml", out=tmp_path, models="MLP", steps=5, workers=1)
    study = tomllib.loads((tmp_path / "study.toml").read_text())
    assert (study["models"], study["model"]["mlp"]["steps"]) == (["marginal", "mlp"], 5)


def test_only_damaged_jobs_are_done_again(fills, copy, cli):
    (copy / "jobs/marginal/record.json").write_bytes(b"")
    (copy / "predictions/mlp.parquet").write_bytes(b"PAR1")
    (copy / "scores.csv").unlink()
    assert "2 of 4 jobs are already done" in cli("run", copy / "study.toml", "--workers", 1).stderr
    assert_same_scores(copy, fills.folder)


def test_a_full_disk_loses_nothing(fills, copy, cli):
    shutil.rmtree(copy / "jobs/mlp")
    kept = snapshot(copy / "predictions")
    with files_of_at_most(20_000):
        result = cli("run", copy / "study.toml", "--workers", 1)
    assert result.returncode == 1 and "mlp failed" in result.stderr
    assert result.stderr.splitlines()[-1].startswith("error: ")
    assert snapshot(copy / "predictions") == kept and not list(copy.rglob(".partial-*"))
    assert "3 of 4 jobs are already done" in cli("run", copy / "study.toml", "--workers", 1).stderr
    assert_same_scores(copy, fills.folder)


def test_a_folder_with_anything_else_is_refused(copy, store):
    before = snapshot(copy)
    for data, changes in (store, {"steps": 21}), (store, {"seeds": 2}), (market(seed=1), {}):
        with pytest.raises(bc.BookcastError, match="holds a different study"):
            bc.train_fills(data, copy, **SMALL | changes)
    for occupied in copy / "models", copy / "scores.csv":
        with pytest.raises(bc.BookcastError, match="neither an empty folder nor a run"):
            bc.train_fills(store, occupied, **SMALL)
    assert snapshot(copy) == before


@pytest.mark.parametrize("train", [bc.train_fills, bc.train_moves])
def test_the_test_part_decides_nothing(train, tmp_path):
    day = market(1, 6_000)[0]
    other = with_other_future(day, bc.split(day).test.sources[0].span[0] + 10**11)
    settings = SMALL | {"models": "trees,cnn window=5", "horizon": "30s"}
    one, two = (train(data, tmp_path / name, **settings) for name, data in (("a", day), ("b", other)))
    assert len(weights(one)) == 3 and weights(one) == weights(two)
    assert list(snapshot(one.folder / "models").values()) == list(snapshot(two.folder / "models").values())
    assert not one.scores.equals(two.scores)


def test_horizons_seeds_symbols_and_folds(tmp_path):
    days = [market(6, symbol=symbol) for symbol in ("SIMA", "SIMB")]
    grid = {"horizon": "2,20moments", "seeds": 2, "folds": 2, "per_symbol": True}
    run = bc.train_moves(days, tmp_path, models="logistic", **grid, **SMALL)
    assert len(weights(run)) == 2**5 and len(run.scores) == 2**3
    assert run.scores.columns[:4] == ["model", "selected", "horizon", "mcc"]
    assert run.scores.filter("selected").n_unique(["symbol", "horizon"]) == 4
    table = predictions(run)
    assert table["date"].unique().sort().to_list() == days[0].dates[-2:]
    assert not table.select("model", "seed", "horizon", "symbol", "date", "row").is_duplicated().any()
    model = bc.load(tmp_path, symbol="SIMB", horizon=2)
    assert (model.fitted.symbols, model.fitted.seen_until.date) == (("SIMB",), days[0].dates[-2])
    assert str(run).split()[:3] == ["symbol", "horizon", "model"]


def test_test_symbols_are_never_trained_on(tmp_path):
    days = [market(symbol=symbol) for symbol in ("SIMA", "SIMB")]
    run = bc.train_moves(days, tmp_path, models="logistic", horizon=2, test_symbols="SIMB", **SMALL)
    assert set(predictions(run)["symbol"]) == {"SIMB"}
    assert bc.load(tmp_path).fitted.symbols == ("SIMA",)


def test_what_the_data_cannot_feed_is_skipped_unless_named(tmp_path, cli):
    bc.ingest(market(levels=1), tmp_path / "data")
    study = "train", "moves", tmp_path / "data", "--preset", "paper", "--horizon", "2,5000", *FLAGS
    said = cli(*study, "--out", tmp_path / "run").stderr
    assert "Skipped cnn-lstm" in said and "reads 10 book levels and the data has 1" in said
    assert "Skipped the horizon 5000" in said
    assert "Skipped cnn-lstm" in (tmp_path / "run/report.html").read_text("utf-8")
    assert cli("run", tmp_path / "run/study.toml", "--workers", 1).returncode == 0
    assert cli(*study, "--models", "cnn-lstm", "--out", tmp_path / "named").returncode == 1


def test_books_alone_serve_moves_but_not_fills(tmp_path):
    books = book_table(bc.simulate(1, 4_000)[0]).drop("time")
    run = bc.train_moves(books, tmp_path / "moves", models="mlp,bin-ctabl", horizon=2, **SMALL)
    assert run.scores["mcc"].is_finite().all() and predictions(run)["time"].is_null().all()
    with pytest.raises(bc.BookcastError, match=r"messages|clock"):
        bc.train_fills(books, tmp_path / "fills", **SMALL)


@pytest.mark.parametrize("cancels", ["compete", "censor"])
def test_tracked_orders(cancels, store, tmp_path):
    run = bc.train_fills(store, tmp_path, models="mlp", orders="tracked", cancels=cancels, **SMALL)
    assert ("p_cancel_1s" in predictions(run)) == (cancels == "compete")
    assert run.report.read_text("utf-8").count("as censoring") == (cancels == "censor")
    assert "clock" not in str(run).splitlines()[0]


def test_flags_reach_the_models_that_they_suit(store, cli, tmp_path):
    flags = "--features", "order-flow", "--window", 7, "--window-in", "trades", "--head", "monotone"
    result = cli("train", "fills", store, "--models", "mlp,cnn", *flags, *FLAGS, "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    for name, window in ("mlp", 1), ("cnn", 7):
        settings = bc.load(tmp_path / "models" / name).recipe.settings()
        found = [settings[key] for key in ("features", "window", "window_in", "head")]
        assert found == ["order-flow", window, "trades", "monotone"]
    assert "own_flow_1" in bc.load(tmp_path / "models/cnn").recipe.inputs.past_names


def test_a_network_of_ones_own_and_an_edit_to_it(store, tmp_path):
    def own(features, window):
        return nn.Sequential(nn.Flatten(), nn.Linear(features * window, 4))

    run = bc.train_moves(store, tmp_path, models=[own], window=3, horizon=2, **SMALL)
    assert run.scores["model"].to_list() == ["naive", "own"]
    assert bc.load(tmp_path / "models/own").recipe.inputs.window == 3

    def own(features, window):
        return nn.Sequential(nn.Flatten(), nn.Linear(features * window, 5))

    with pytest.raises(bc.BookcastError, match="holds a different study"):
        bc.train_moves(store, tmp_path, models=[own], window=3, horizon=2, **SMALL)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("fills --models mpl", "did you mean mlp"),
        ("fills --models naive", "no model 'naive' for fills"),
        ("fills --orders tracked --models cox", "competing risks"),
        ("fills --horizon 60", "unit"),
        ("fills --horizon 1s,2s", "one horizon"),
        ("fills --horizon 10h", "less than the horizon"),
        ("fills --within 2min", "beyond the model's horizon"),
        ("fills --models lstm --window 9000", "too few for lstm's window"),
        ("fills --preset other", "preset"),
        ("fills --head other", "head"),
        ("moves --horizon 5000", "too few"),
        ("moves --seeds 0", "seeds"),
        ("moves --seeds 90000", "divide it"),
        ("moves --workers 0", "workers"),
        ("moves --device abacus", "device"),
        ("moves --folds 2 --test-from 2024-01-05", "not both"),
        ("moves --test-symbols X", "no test symbol 'X'"),
        ("moves --test-symbols SIMLARGE", "training part has no data"),
    ],
)
def test_bad_flags_give_one_line_and_no_output(flags, message, store, cli, tmp_path):
    job, *flags = flags.split()
    result = cli("train", job, store, *FLAGS, *flags, "--out", tmp_path / "runs/new")
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and message in line and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("job = ", "not a TOML file"),
        ("steps = 5", "sets no job"),
        ('job = ["fills"]', "job must be"),
        ('job = "moves"\nstep = 5', "no setting 'step'"),
        ('job = "moves"\nshared = 5', "no setting 'shared'"),
        ('job = "moves"\ncluster = 5', "cluster"),
        ('job = "moves"\nmodel = "mlp"', "model"),
        ('job = "moves"\nmodels = [5]', "models: give"),
        ('job = "moves"\nmodels = ["mlp trees"]', "put commas between models"),
        ('job = "moves"\nmodels = ["mlp horizon=5"]', "set it for the study"),
        ('job = "moves"\nmodels = ["mlp preset=paper"]', "set it for the study"),
        ('job = "moves"\nmodels = ["mlp kernel=5"]', "mlp has no setting 'kernel'"),
        ('job = "moves"\nmodels = ["mlp shared=5"]', "shared"),
        ('job = "moves"\n[model.lstm]\nwindow = 5', "not among the models"),
    ],
)
def test_bad_study_files_give_one_line_and_no_output(text, message, store, cli, tmp_path):
    (tmp_path / "study.toml").write_text(text)
    result = cli("run", tmp_path / "study.toml", store, "--out", tmp_path / "run", "--workers", 1)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and message in line and not (tmp_path / "run").exists()


def test_bad_data_in_the_last_day_leaves_no_output(cli, tmp_path):
    bc.ingest(market(events=1_000), tmp_path / "data", "lobster")
    file = max((tmp_path / "data").glob("*message*"))
    file.write_text(file.read_text().replace("\n", "\nx", 1))
    result = cli("train", "moves", tmp_path / "data", *FLAGS, "--out", tmp_path / "run")
    [line] = result.stderr.splitlines()
    assert file.name in line and "line 2" in line and not (tmp_path / "run").exists()
