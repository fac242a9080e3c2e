import datetime as dt
import gzip
import sys

import databento_dbn as dbn
import numpy as np
import polars as pl
import pytest
from databento import DBNStore
from hypothesis import given
from hypothesis import strategies as st

from bookcast.errors import BookcastError
from bookcast.labels.fills import label_fills
from bookcast.labels.moves import label_moves
from bookcast.market.day import BUY, SELL, Kind
from bookcast.market.ingest import ingest
from bookcast.market.read import read
from bookcast.market.readers import databento, databento_dbn
from bookcast.market.readers.databento_records import zstd
from bookcast.market.simulator import simulate
from bookcast.units import SECOND
from tests.support.dbn import (
    BAD_RECEIVE_TIME,
    CME,
    LAST,
    NASDAQ,
    NO_PRICE,
    SNAPSHOT,
    csv_file,
    day_as_mbo,
    dbn_file,
    mbo,
    metadata,
)

MIDNIGHT = int(dt.datetime(2024, 1, 3, tzinfo=dt.UTC).timestamp()) * SECOND
HOUR = 3600 * SECOND
ARL = "databento/arl-xnas-itch-20250717.{}.csv.gz"
ESH4 = "databento/esh4-glbx-mdp3-20231225.mbo.dbn.zst"
QUOTES = "A B 1 100 10", "A B 2 100 10", "A A 3 101 10"


def events(*script, publisher=CME, start=MIDNIGHT + 15 * HOUR):
    """An event a second, each as "action side id price size, ...", with the flag on its last record."""
    rows = []
    for second, event in enumerate(script):
        for record in event.split(","):
            action, side, *numbers = record.split()
            order_id, price, size = map(int, numbers)
            rows.append([start + second * SECOND, action, side, order_id, price * 10**9, size, 0])
        rows[-1][-1] = LAST
    return mbo(rows, publisher)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.dbn"):
        (tmp_path / name).write_bytes(dbn_file(content) if isinstance(content, np.ndarray) else content)
        return tmp_path / name

    return save


def outcomes(path):
    return label_fills(path, orders="tracked", horizon="none").select("outcome", "duration").rows()


def test_a_nasdaq_execution_is_one_fill_and_its_cancel_ends_the_event(saved):
    records = events(*QUOTES, "T A 0 100 10, F B 1 100 10, C B 1 100 10", "T N 0 100 5", publisher=NASDAQ)
    records["flags"][3:6] = LAST + 2, LAST + 2, 0
    day = read(saved(records))[0]
    assert day.messages.kind[3:].tolist() == [Kind.NONE, Kind.EXECUTE, Kind.NONE, Kind.HIDDEN]
    assert day.book.size[BUY, 0].tolist() == [10, 20, 20, 20, 10, 10, 10]
    assert np.flatnonzero(day.moment).tolist() == [0, 1, 2, 5, 6]
    assert outcomes(day)[0] == ("filled", 3.0)


@pytest.mark.parametrize(
    ("modify", "outcome", "probe"),
    [("M B 1 100 4", ("filled", 4.0), "open"), ("M B 1 100 11", ("cancelled", 3.0), "filled")],
)
def test_only_a_modify_that_grows_loses_its_place(saved, modify, outcome, probe):
    path = saved(events(*QUOTES, modify, "T A 9 100 1, F B 1 100 1, M B 1 100 3"))
    assert outcomes(path)[0] == outcome
    assert label_fills(path).filter(side="buy", row=2)["outcome"].item() == probe


def test_an_aggressor_is_not_filled_passively_and_cme_has_no_hidden_trades(saved):
    sweep = "T B 2 101 4, F B 2 101 4, F A 3 101 4, M A 3 101 6, C B 2 100 10"
    day = read(saved(events(*QUOTES, sweep, "T N 0 100 1")))[0]
    assert [outcome for outcome, _ in outcomes(day)][-2:] == ["cancelled", "filled"]
    assert Kind.HIDDEN not in day.messages.kind
    assert day.book.size[:, 0, -1].tolist() == [10, 6]


def test_a_snapshot_seeds_the_book_and_is_dated_by_its_arrival(saved):
    records = events(", ".join(["R N 0 0 0", *QUOTES]), "A A 4 102 1", "C B 1 100 10", start=MIDNIGHT)
    records["price"][0] = NO_PRICE
    records["flags"][:4] |= SNAPSHOT | BAD_RECEIVE_TIME
    records["ts_event"][:4] -= 70 * HOUR
    day = read(saved(records))[0]
    assert day.date == dt.date(2024, 1, 3)
    assert day.book.size[:, 0, -1].tolist() == [10, 10]
    assert outcomes(day) == [("open", 1.0)]


def test_a_call_phase_gives_no_samples_and_its_trade_is_an_auction(saved):
    auction = "T N 0 101 10, F B 4 101 10, F A 3 101 10, C B 4 101 10, C A 3 101 10"
    day = read(saved(events(*QUOTES, "A A 5 102 1", "A B 4 101 10", auction, "C B 1 100 10")))[0]
    assert day.sample_rows.tolist() == [9, 10]
    assert day.messages.kind[5] == Kind.AUCTION


def test_an_iceberg_survives_a_lobster_export(saved, tmp_path):
    day = read(saved(events(*QUOTES, "T A 9 100 14, F B 1 100 14, M B 1 100 10", "C B 77 100 1")))[0]
    ingest(day, tmp_path / "pairs", "lobster")
    assert read(tmp_path / "pairs")[0].book.size[BUY, 0].tolist() == [10, 20, 20, 10, 20]


def test_an_exported_future_keeps_its_hours_and_its_call_phase(saved, tmp_path):
    auction = "T N 0 101 10, F B 4 101 10, F A 3 101 10, C B 4 101 10, C A 3 101 10"
    script = *QUOTES, "A A 5 102 1", "A B 4 101 10", auction, "C B 1 100 10", "A B 6 99 1"
    day = read(saved(events(*script, start=MIDNIGHT + 2 * HOUR)))[0]
    ingest(day, tmp_path / "pairs", "lobster")
    again = read(tmp_path / "pairs")[0]
    assert again.time[again.sample_rows].tolist() == day.time[day.sample_rows].tolist()
    assert len(day.sample_rows) == 3
    assert outcomes(again) == outcomes(day)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_of_records_is_refused_with_a_remedy_that_works(saved, tmp_path, library):
    path, parquet = saved(events(*QUOTES, "T A 9 100 1, F B 1 100 1, M B 1 100 9")), tmp_path / "a.parquet"
    frame = DBNStore.from_bytes(path.read_bytes()).to_df()
    frame = frame if library == "pandas" else pl.from_pandas(frame, include_index=True)
    with pytest.raises(BookcastError, match=r"Databento records.*save the frame as Parquet"):
        read(frame)
    (frame.to_parquet if library == "pandas" else frame.write_parquet)(parquet)
    assert read(parquet)[0].digest() == read(path)[0].digest()


def test_what_cannot_be_used_is_counted(saved):
    records = events(*QUOTES, "A N 5 100 1", "A B 6 100 0", "C B 77 100 1", "M B 78 100 0")
    records["flags"][2] |= 4
    records["ts_event"][3] -= 5 * SECOND
    assert read(saved(records))[0].counts == {
        "event times moved up to the previous one": 1,
        "records flagged as following a gap": 1,
        "unknown order ids": 2,
        "orders with no side, price or size": 2,
        "late starts, whose books lack older orders": 1,
        "moments with an empty side": 2,
    }


@pytest.fixture(scope="module")
def mixed():
    """Two symbols on two dates, and their records in one stream."""
    days = [day for symbol in ("SIMA", "SIMB") for day in simulate(2, 1000, symbol=symbol)]
    records = np.concatenate([day_as_mbo(day, NASDAQ, 1 + (day.symbol == "SIMB")) for day in days])
    return sorted(days, key=lambda day: day.date), records[np.argsort(records["ts_recv"], kind="stable")]


SYMBOLS = {"SIMA": 1, "SIMB": 2}
ENCODINGS = {
    "a.dbn": lambda records: dbn_file(records, SYMBOLS),
    "a.dbn.zst": lambda records: zstd.compress(metadata(SYMBOLS)) + zstd.compress(records.tobytes()),
    "a.csv.gz": lambda records: gzip.compress(csv_file(records, SYMBOLS), 1),
    "a.csv.zst": lambda records: zstd.compress(csv_file(records, SYMBOLS, pretty=False)),
}


def assert_same_books(days, truths):
    for day, truth in zip(days, truths, strict=True):
        assert day.name == truth.name
        np.testing.assert_array_equal(day.time[day.moment], truth.time[truth.moment])
        np.testing.assert_array_equal(day.book.size[..., day.moment], truth.book.size[..., truth.moment])
        np.testing.assert_array_equal(
            day.book.price[..., day.moment], truth.book.price[..., truth.moment] * 10**5
        )


@pytest.mark.parametrize("name", ENCODINGS)
def test_several_instruments_and_days_in_one_file(saved, mixed, name, monkeypatch):
    monkeypatch.setattr(databento_dbn, "CHUNK", 700)
    monkeypatch.setattr(databento, "BATCH", 35_000)
    days, records = mixed
    path = saved(ENCODINGS[name](records), name)
    assert_same_books(read(path), days)
    assert_same_books(read(path, symbols="SIMB"), days[1::2])


def test_a_day_may_span_files_and_be_given_twice(saved, mixed):
    days, records = mixed
    cut = np.searchsorted(records["ts_recv"], records["ts_recv"][500])
    parts = [saved(dbn_file(part, SYMBOLS), f"{n}.dbn") for n, part in enumerate(np.split(records, [cut]))]
    assert_same_books(read(parts[::-1]), days)
    whole = saved(dbn_file(records, SYMBOLS))
    assert_same_books(read([whole, saved(csv_file(records, SYMBOLS), "a.csv")]), days)
    with pytest.raises(BookcastError, match="given twice"):
        read([whole, parts[0]])


def test_a_live_recording_mixes_record_types(saved, capsys):
    records = events(*QUOTES)
    heartbeat = bytes(dbn.SystemMsg(MIDNIGHT, "Heartbeat"))
    live = saved(metadata(schema=None) + heartbeat + records.tobytes(), "live.dbn")
    assert read(live)[0].digest() == read(saved(records))[0].digest()
    assert capsys.readouterr().err.count("passed over 1 SystemMsg") == 1


def test_a_live_recording_may_add_the_time_of_sending(saved):
    records = events(*QUOTES)
    expected = read(saved(records))[0].digest()
    records["length"] += 2
    longer = b"".join(record.tobytes() + bytes(8) for record in records)
    assert read(saved(metadata(ts_out=True) + longer, "live.dbn"))[0].digest() == expected


def changed(field, value):
    records = events(*QUOTES)
    records[field][2] = value
    return records


FAULTS = {
    "schema is trades; request the MBO": metadata(schema=dbn.Schema.TRADES),
    "cannot be decoded.*truncated": dbn_file(events(*QUOTES))[:-5],
    "cannot be decoded": dbn_file(events(*QUOTES))[:50],
    "cannot be decoded.*WithTs": metadata(ts_out=True) + events(*QUOTES).tobytes(),
    "truncated or corrupt": zstd.compress(dbn_file(events(*QUOTES)))[:-5],
    "record 3: corrupt": changed("rtype", 1),
    "record 3: the action": changed("action", "Z"),
    "record 3: this feed has price levels": changed("flags", 64),
    "record 3: ts_recv runs backwards": changed("ts_recv", MIDNIGHT),
    "record 3: ts_recv is not a time": changed("ts_recv", 2**64 - 1),
    "starts with no snapshot": events(*(f"C B {n} 100 1" for n in range(1, 200))),
    "no day with any rows": metadata(),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_file_gets_its_cause(saved, cause):
    with pytest.raises(BookcastError, match=cause):
        list(read(saved(FAULTS[cause])))


WHOLE = dbn_file(events(*QUOTES, "T A 9 100 4, F B 1 100 4, M B 1 100 6", "M A 3 102 9", "C B 2 100 10"))
POSITION = st.integers(0, len(WHOLE) - 1)


@given(st.dictionaries(POSITION, st.integers(0, 255), max_size=6), st.none() | POSITION)
def test_damage_ends_in_a_result_or_a_clear_error(tmp_path_factory, changes, cut):
    path = tmp_path_factory.mktemp("damaged") / "a.dbn"
    path.write_bytes(bytes(changes.get(at, byte) for at, byte in enumerate(WHOLE))[:cut])
    try:
        labels = [label_fills(day) for day in read(path)]
    except BookcastError as error:
        assert "\n" not in str(error)
    else:
        assert all((table["duration"] >= 0).all() for table in labels)


def test_only_dbn_needs_the_extra(saved, monkeypatch):
    records = events(*QUOTES)
    monkeypatch.setitem(sys.modules, "databento", None)
    assert len(read(saved(csv_file(records), "a.csv"))[0]) == 3
    with pytest.raises(BookcastError, match=r"pip install '\.\[databento\]'"):
        read(saved(records))


def test_the_rebuilt_arl_book_equals_the_vendors(sample_data):
    paths = [sample_data / ARL.format(schema) for schema in ("mbo", "mbp-10")]
    by_order, by_price = (read(path, hours="all")[0] for path in paths)
    last = [
        pl.read_csv(path, columns=["sequence"]).with_row_index().unique("sequence", keep="last")
        for path in paths
    ]
    rows = last[0].join(last[1], on="sequence")
    assert len(rows) == len(last[1]) == 3360
    np.testing.assert_array_equal(
        np.stack(by_order.book)[..., rows["index"]], np.stack(by_price.book)[..., rows["index_right"]]
    )


def test_arl_executions_are_fills(sample_data):
    path = sample_data / ARL.format("mbo")
    day = read(path, hours="all")[0]
    fills = pl.read_csv(path).with_row_index().filter(action="F")
    assert len(fills) == 11
    assert np.flatnonzero(day.messages.kind == Kind.EXECUTE).tolist() == fills["index"].to_list()
    filled = label_fills(day, orders="tracked", horizon="none").filter(outcome="filled")
    assert set(filled["end_row"]) == set(fills.unique("order_id", keep="first")["index"])


def test_mbp_10_serves_moves_and_not_fills(sample_data):
    by_order, by_price = (sample_data / ARL.format(schema) for schema in ("mbo", "mbp-10"))
    moves = [label_moves(path, 2).select("time", "change") for path in (by_order, by_price)]
    assert len(moves[1]) > 2000
    assert moves[1].join(moves[0], on=["time", "change"], how="anti").is_empty()
    with pytest.raises(BookcastError, match="no messages"):
        label_fills(by_price)
    day = read(sample_data / "databento/test_data.mbp-10.v3.dbn.zst")[0]
    assert (day.book.price[[BUY, SELL], 0, 0] / day.price_scale).tolist() == [3720.25, 3720.5]


def test_esh4_trades_from_the_opening_auction(sample_data):
    day = read(sample_data / ESH4)[0]
    assert (day.name, day.tick_size, len(day.sample_rows)) == ("ESH4 2023-12-25", 0.25, 46_097)
    assert day.keys(day.sample_rows, day.time[day.sample_rows])["time"][0].time() == dt.time(17)
    vendors = DBNStore.from_bytes((sample_data / ESH4).read_bytes())
    records = pl.DataFrame(databento_dbn.columns(vendors.to_ndarray()))
    aggressor = pl.when(pl.col("action") == ord("T")).then("order_id").forward_fill().over("ts_event")
    passive = records.filter(pl.col("action") == ord("F"), pl.col("order_id") != aggressor)
    visible = passive.filter(pl.col("order_id").is_in(records.filter(action=ord("A"))["order_id"].implode()))
    assert day.messages.size[day.messages.kind == Kind.EXECUTE].tolist() == visible["size"].to_list()
    assert day.counts["unknown order ids"] == len(passive) - len(visible) == 7
