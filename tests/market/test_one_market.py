"""One simulated market, written in every format by code that shares nothing with the readers."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from bookcast.labels.fills import label_fills
from bookcast.labels.moves import label_moves
from bookcast.market.day import BUY, SELL
from bookcast.market.hours import NEW_YORK, instant
from bookcast.market.read import read
from bookcast.market.simulator import simulate
from tests.support.dbn import CME, NASDAQ, day_as_mbo, dbn_file
from tests.support.itch import itch_file
from tests.support.table import write_table

LEVELS = 60  # more than the market fills, so that no order leaves LOBSTER's view
EMPTY = 9_999_999_999


def write_lobster(day, path):
    kind, side, order_id, price, size = day.messages
    clock = np.divmod(day.time - instant(day.date, NEW_YORK), 10**9)
    rows = np.column_stack([*clock, kind, order_id, size, price, np.where(side == BUY, 1, -1)])
    prices = np.where(day.book.size > 0, day.book.price, np.array([-EMPTY, EMPTY])[:, None, None])
    book = np.stack([prices[SELL], day.book.size[SELL], prices[BUY], day.book.size[BUY]], axis=-1)
    path.mkdir()
    stem = path / f"{day.symbol}_{day.date}_34200000_57600000"
    np.savetxt(f"{stem}_message_{LEVELS}.csv", rows, "%d.%09d,%d,%d,%d,%d,%d")
    np.savetxt(f"{stem}_orderbook_{LEVELS}.csv", np.hstack(book), "%d", ",")


def dbn_writer(publisher):
    return lambda day, path: path.write_bytes(dbn_file(day_as_mbo(day, publisher), {day.symbol: 7}))


WRITERS = {
    "lobster": write_lobster,
    "01022024.NASDAQ_ITCH50": lambda day, path: path.write_bytes(itch_file([day])),
    "nasdaq.dbn": dbn_writer(NASDAQ),
    "cme.dbn": dbn_writer(CME),
    "table.csv": write_table,
}


@pytest.fixture(scope="module", params=["small-tick", "large-tick"])
def truth(request):
    day = read(simulate(1, 4000, request.param, levels=LEVELS), hours="all")[0]
    assert not day.book.size[:, -1].any()
    return day


def labels(day, hidden):
    tables = [label_fills(day, orders=kind, hidden=hidden) for kind in ("pegged", "fixed", "tracked")]
    assert all(table["outcome"].n_unique() > 1 for table in tables)
    for table in [*tables, label_moves(day, 2)]:
        # Databento spends three rows on an execution, and CME's clocks are in Chicago.
        yield table.drop("row", "end_row").with_columns(table["time"].dt.epoch("ns"))


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_books_and_labels(truth, name, tmp_path):
    WRITERS[name](truth, tmp_path / name)
    (day,) = read(tmp_path / name, hours="all", levels=LEVELS)
    assert (day.name, day.tick_size) == (truth.name, truth.tick_size)
    np.testing.assert_array_equal(day.time[day.moment], truth.time[truth.moment])
    for part, scale in (("price", "price_scale"), ("size", "size_scale")):
        ours, true = (getattr(one.book, part)[..., one.moment] / getattr(one, scale) for one in (day, truth))
        np.testing.assert_array_equal(ours, true)
    hidden = name != "cme.dbn"  # CME has no hidden trades
    for ours, true in zip(labels(day, hidden), labels(truth, hidden), strict=True):
        assert_frame_equal(ours, true, check_exact=True)
