import datetime as dt
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bookcast as bc
from bookcast.datasets import order_table
from bookcast.labels import daily
from bookcast.market.day import Book, Messages

CHANCES = pl.col("^p_.*$")
NOON = "2024-01-02 12:00:00"


@pytest.fixture(scope="module")
def days():
    return bc.Days(list(bc.simulate(days=2, events=6_000)))


@pytest.fixture(scope="module")
def models(days):
    made = {
        "pegged": bc.FillModel("conv-transformer", window=8, steps=20),
        "tracked": bc.FillModel("mlp", orders="tracked", steps=20),
        "moves": bc.MoveModel("mlp", horizon=2, steps=20),
        "timed": bc.MoveModel("logistic", horizon="30s", steps=20),
    }
    return {name: model.fit(days[:1], days[1:]) for name, model in made.items()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, days, models):
    folder = tmp_path_factory.mktemp("predict")
    bc.ingest(days, folder / "data")
    for name, model in models.items():
        model.save(folder / "models" / name)
    return folder


def run_of(folder, place, selected):
    for name in selected:
        bc.load(folder / "models" / name).save(place / "models" / name)
    (place / "models/selected.json").write_text(json.dumps(selected))
    return place


def at_noon(**columns):
    return pl.DataFrame({"time": [NOON]} | {name: [value] for name, value in columns.items()})


@pytest.mark.parametrize("name", ["pegged", "tracked", "moves"])
@pytest.mark.parametrize("at", ["moments", "clock"])
def test_predictions_fed_back_in_any_order_come_out_the_same(days, models, name, at, tmp_path):
    first = models[name].predict(days, at=at).sample(fraction=0.5, shuffle=True, seed=0)
    first.write_csv(tmp_path / "first.csv")
    again = models[name].predict(days, orders=tmp_path / "first.csv")
    assert first.select(CHANCES).to_series().std() > 0
    assert_frame_equal(again[first.columns], first, abs_tol=1e-6)
    assert again["given_row"].equals(first["row"])


@pytest.mark.parametrize("name", ["pegged", "tracked"])
def test_predictions_have_the_rows_of_the_labels(days, models, name):
    keys = ["symbol", "date", "time", "row", "side", "price", "size"]
    labels = bc.label_fills(days[0], orders=name)
    after_a_book = labels.filter(pl.col("row") >= days[0].sample_rows[0] + (name == "tracked"))
    assert_frame_equal(models[name].predict(days[0])[keys], after_a_book[keys])


def test_a_day_in_parts_gives_the_same(days, models, monkeypatch):
    whole = models["pegged"].predict(days[0])
    monkeypatch.setattr(daily, "BATCH_ROWS", 1000)
    parts = list(models["pegged"].predictions(days[0]))
    assert len(parts) == 6
    assert_frame_equal(pl.concat(parts), whole, abs_tol=1e-6)


def test_a_real_order_does_not_queue_behind_itself(days, models):
    real = models["tracked"].predict(days[0]).filter(pl.col("price").is_duplicated())[100:300]
    own = models["tracked"].predict(days[0], orders=real["time", "side", "price", "size"])
    assert_frame_equal(own.select(CHANCES), real.select(CHANCES), abs_tol=1e-6)


def test_row_tells_apart_the_moments_of_one_time(days, models):
    coarse = replace(days[0], time=days[0].time // 10**10 * 10**10)
    first = models["moves"].predict(coarse)
    assert first["time"].is_duplicated().any()
    assert_frame_equal(models["moves"].predict(coarse, orders=first)[first.columns], first, abs_tol=1e-6)
    unrelated = models["moves"].predict(coarse, orders=first.with_columns(row=-pl.col("row")))
    assert unrelated["row"].equals(first.select(pl.col("row").max().over("time"))["row"])


@pytest.mark.parametrize("name", ["pegged", "tracked", "moves"])
def test_later_rows_change_nothing_and_idle_time_changes_only_fills(days, models, name):
    day, row = days[0], int(days[0].sample_rows[2000])
    later = np.minimum(np.arange(len(day)), row)
    changed = replace(
        day,
        book=Book(*(np.ascontiguousarray(part[..., later]) for part in day.book)),
        messages=Messages(*(part[later] for part in day.messages)),
    )
    orders = pl.DataFrame({"time": [day.time[row] + 1, day.time[row + 1] - 1]})
    found = models[name].predict(day, orders=orders)
    assert_frame_equal(models[name].predict(changed, orders=orders), found)
    assert found["row"].unique().to_list() == [row]
    first, *_, last = found.select(CHANCES).rows()
    assert (first == last) == (name == "moves")  # a move model's forecast stands until the next moment


@pytest.mark.parametrize(
    "text",
    [
        "time,side\n2024-01-02T17:00:00.5Z,SELL\n",
        "time,side\n2024-01-02 12:00:00.500-05:00,S\n",
        "time,side\n12:00:00.5,-1\n",
        "time,side\n43200.5,sell\n",
        "time,side,zone\n2024-01-02 11:00:00.5,sell,America/Chicago\n",
        "\ufeffOrders;;;;\r\n\r\nDate;Time;Ticker;Side;\r\n2.1.2024;12:00:00,5;simsmall; Sell ;\r\n;;\r\n",
    ],
)
def test_spellings_of_one_order(days, models, text, tmp_path):
    (tmp_path / "orders.csv").write_bytes(text.encode())
    frame = pl.DataFrame({"time": [dt.datetime(2024, 1, 2, 12, 0, 0, 500_000)], "side": ["sell"]})
    expected = models["pegged"].predict(days[0], orders=frame)
    assert expected["p_fill_10s"].count() == 1
    assert_frame_equal(models["pegged"].predict(days[0], orders=tmp_path / "orders.csv"), expected)


def test_the_command_keeps_order_and_columns_and_counts_nulls(cli, folder, tmp_path):
    orders, out = tmp_path / "orders.csv", tmp_path / "out.parquet"
    orders.write_text(
        "date,time,id,pnl\n2024-01-03,15:00,007,-1.5\n2024-01-02,08:00,008,2\n"
        "2024-02-01,10:00,009,\n2024-01-02,10:00,010,3\n"
    )
    done = cli(
        "predict", folder / "models/pegged", folder / "data", "--for", orders, "--within", "5s", "--out", out
    )
    assert "4 of 8 predictions are null: 4 outside the data or its hours" in done.stderr
    table = pl.read_parquet(out)
    assert table.columns == [
        "symbol",
        "date",
        "time",
        "row",
        "side",
        "price",
        "size",
        "p_fill_5s",
        "id",
        "pnl",
    ]
    assert table["side"].to_list() == ["buy", "sell"] * 4
    assert table[::2]["id", "pnl"].rows() == [("007", -1.5), ("008", 2), ("009", None), ("010", 3)]
    assert table[::2]["p_fill_5s"].is_null().to_list() == [False, True, True, False]
    assert table["time"].dt.hour().to_list()[::2] == [15, 8, 10, 10]


def test_a_halt_gives_nulls(days, models, capsys):
    halted = replace(days[0], trading=np.zeros(len(days[0]), bool))
    for name in "moves", "tracked":
        assert models[name].predict(halted, orders=at_noon()).select(CHANCES).to_series().count() == 0
        assert "with no quoted book" in capsys.readouterr().err


def test_a_tracked_model_reads_price_and_size(days, models, capsys):
    touch = models["tracked"].predict(days, orders=at_noon(side="buy"))
    price, size = touch["price", "size"].row(0)
    orders = pl.DataFrame(
        {"price": [price, price - 0.03, price, price + 5], "size": [size, size, 5000, size]}
    )
    found = models["tracked"].predict(days, orders=orders.with_columns(time=pl.lit(NOON), side=pl.lit("B")))
    chances = found["p_fill_10s"]
    assert chances[0] == pytest.approx(touch["p_fill_10s"][0], abs=1e-6)
    assert chances[:3].n_unique() == 3
    assert chances[3] is None
    assert "1 priced at or through the opposite quote" in capsys.readouterr().err
    with pytest.raises(bc.BookcastError, match="between two ticks"):
        models["tracked"].predict(days, orders=at_noon(price=price - 0.005))
    with pytest.raises(bc.BookcastError, match="give prices in the currency"):
        models["tracked"].predict(days, orders=at_noon(price=price * 10_000))


def test_a_probe_model_refuses_another_price_or_size(days, models):
    price = models["pegged"].predict(days, orders=at_noon(side="buy"))["price"][0]
    assert models["pegged"].predict(days, orders=at_noon(side="buy", price=price, size=1))["row"].count() == 1
    with pytest.raises(bc.BookcastError, match=f"row 0: price .* at {price:g} then; .* --orders tracked"):
        models["pegged"].predict(days, orders=at_noon(side="buy", price=price - 0.01))
    with pytest.raises(bc.BookcastError, match=r"size 200 is not the size of the model's probes.* --size"):
        models["pegged"].predict(days, orders=at_noon(size=200))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("when,side\n12:00,buy\n", "no column called time"),
        ("", "no column called time"),
        ("time,side\n", "no orders"),
        ("time\n12:00\n", "line 2: time '12:00' has no date"),
        (f"time,side\n{NOON},buy\n{NOON},long\n", "line 3: side 'long' is not one of buy, sell"),
        (f"time,side\n{NOON},buy\n,buy\n", "line 3: time is missing"),
        (f"time,symbol\n{NOON},AAPL\n", "line 2: symbol 'AAPL' is not in the data"),
        (f"time,size\n{NOON},-5\n", "line 2: size '-5.0' is not above 0"),
        (f"time,price\n{NOON},cheap\n", "line 2: price 'cheap' is not a number"),
        (f"time,Time\n{NOON},{NOON}\n", "two columns are called 'time'"),
        (f"time\n{NOON}\n{NOON}\n{NOON}\n", "over 2 orders"),
    ],
)
def test_bad_orders(cli, folder, text, message, tmp_path, monkeypatch):
    monkeypatch.setattr(order_table, "MOST_ROWS", 2)
    orders = tmp_path / "orders.csv"
    orders.write_text(text)
    done = cli(
        "predict", folder / "models/pegged", folder / "data", "--for", orders, "--out", tmp_path / "o.csv"
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr
    assert list(tmp_path.iterdir()) == [orders]


def test_no_input_is_overwritten(cli, folder, tmp_path):
    run, orders = run_of(folder, tmp_path, {"pegged": ""}), tmp_path.parent / "mine.csv"
    at_noon().write_csv(orders)
    (run / "scores.csv").write_text("kept")
    for out in orders, run / "scores.csv", next((folder / "data").glob("*.parquet")):
        before = out.read_bytes()
        assert (
            "would be overwritten"
            in cli("predict", run, folder / "data", "--for", orders, "--out", out).stderr
        )
        assert out.read_bytes() == before


def test_a_run_predicts_each_horizon(cli, folder, days, models, tmp_path):
    run = run_of(folder, tmp_path / "run", {"moves": "", "timed": ""})
    first, again = tmp_path / "first.parquet", tmp_path / "again.parquet"
    cli("predict", run, folder / "data", "--out", first)
    table = pl.read_parquet(first)
    assert_frame_equal(table.filter(horizon="30s"), models["timed"].predict(days))
    assert len(table.filter(horizon="2")) == len(table) / 2
    cli("predict", run, folder / "data", "--for", first, "--out", again)
    assert_frame_equal(pl.read_parquet(again)[table.columns], table, abs_tol=1e-6)
    at_noon().write_parquet(first)
    cli("predict", run, folder / "data", "--for", first, "--out", again)
    assert pl.read_parquet(again)["horizon"].to_list() == ["2", "30s"]
    assert (
        "is for fill models" in cli("predict", run, folder / "data", "--within", "1s", "--out", again).stderr
    )


def test_each_symbol_gets_its_own_model(cli, folder, days, models, tmp_path):
    other = bc.simulate(events=2_000, symbol="SIMB")
    bc.ingest(other, tmp_path / "b")
    data, out = [folder / "data", tmp_path / "b"], tmp_path / "out.parquet"
    lacking = run_of(folder, tmp_path / "one", {"moves": "SIMSMALL"})
    assert "none for SIMB" in cli("predict", lacking, *data, "--out", out).stderr
    run = run_of(folder, tmp_path / "both", {"moves": "SIMSMALL", "timed": "SIMB"})
    cli("predict", run, *data, "--out", out)
    assert_frame_equal(pl.read_parquet(out).filter(symbol="SIMB"), models["timed"].predict(other))
    with pytest.raises(bc.BookcastError, match="add a symbol column"):
        models["moves"].predict(data, orders=at_noon())


def test_data_with_nothing_to_predict(days, models):
    with pytest.raises(bc.BookcastError, match="nothing to predict"):
        models["pegged"].predict(bc.read(days, hours="01:00-02:00"))
