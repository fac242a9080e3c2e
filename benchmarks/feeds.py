"""Databento replay beside mbo-queue, and gzipped ITCH beside itch-book."""

import datetime as dt
import gzip
import os
import tempfile
from pathlib import Path

import databento
import itch_book
import numpy as np
from mboq import fast as mbo_queue
from mboq.reference import OUTCOMES

from benchmarks.timing import Row, race, sample, show
from bookcast.labels.fills import label_orders
from bookcast.labels.orders import Orders, Outcome
from bookcast.market.day import BUY
from bookcast.market.options import Options
from bookcast.market.read import read
from bookcast.market.readers.databento_day import CME, Heading, day_from
from bookcast.market.readers.databento_dbn import columns
from bookcast.market.simulator import simulate
from bookcast.units import SECOND
from tests.support.itch import itch_file

ESH4 = "databento/esh4-glbx-mdp3-20231225.mbo.dbn.zst"
TICK = 250_000_000
ANY_DISTANCE = 10**6  # ticks from the touch
SYMBOLS, ASKED, EVENTS = (100, 400), 3, 30_000  # a real day has over 8,000 symbols


def passive(records):
    """Without the aggressors' own fill records, which mbo-queue would take for fills of resting orders."""
    action, order_id = records["action"], records["order_id"]
    last_trade = np.maximum.accumulate(np.where(action == b"T", np.arange(len(records)), 0))
    same_event = records["ts_event"] == records["ts_event"][last_trade]
    return records[~((action == b"F") & same_event & (order_id == order_id[last_trade]))]


def check_probes(records):
    """Fixed 60 s probes at every moment against mbo-queue's shadow orders. Returns how many there are."""
    day = read(sample(ESH4))[0]
    ours = label_orders(day, Orders(orders="fixed", cross=False))
    theirs = mbo_queue.run(passive(records), TICK, place_times=day.time[day.sample_rows])["shadows"]

    waited = theirs["true_t_fill"] - theirs["t_place"]
    filled = (theirs["true_filled"] == 1) & (waited <= 60 * SECOND)  # it looks on to the next event
    np.testing.assert_array_equal(ours.time, theirs["t_place"])
    np.testing.assert_array_equal(ours.price, theirs["price"])
    np.testing.assert_array_equal(ours.outcome == Outcome.FILLED, filled)
    np.testing.assert_array_equal(ours.duration[filled], waited[filled])
    return len(ours.row)


def databento_replay(records, books):
    """With `books`, both sides also give ten levels at every moment. Without, ours still gives the touch."""
    heading = Heading("ESH4", dt.date(2023, 12, 25), CME, str)
    options, orders = Options(levels=10 if books else 1), Orders(orders="tracked", horizon="none")

    def ours():
        day = day_from(columns(records), heading, options)
        return day, label_orders(day, orders)

    day, fills = ours()
    their_records, times = passive(records), day.time[day.sample_rows] if books else ()

    def theirs():
        return mbo_queue.run(their_records, TICK, sample_times=times, label_ticks=ANY_DISTANCE)

    agreement = f"{check_orders(day, fills, theirs()['labels']):,} orders' outcomes and cancel times"
    if books:
        samples = theirs()["samples"].reshape(-1, 2, 10, 3).T  # (price, size, count), level, side, moment
        np.testing.assert_array_equal(np.stack(day.book)[..., day.sample_rows], samples[:2].swapaxes(1, 2))
        agreement += f"; ten levels at {len(times):,} moments"
    outputs = "and ten-level books" if books else "alone, though bookcast also gives the touch"
    work = f"Databento records to tracked-order labels {outputs}"
    return Row(work, "mbo-queue", *race(ours, theirs, rounds=30), 2, agreement)


def check_orders(day, fills, labels):
    """mbo-queue also labels the pre-open, and follows an order past its first fill."""
    labels = {name: column[labels["t_add"] >= fills.time[0]] for name, column in labels.items()}
    np.testing.assert_array_equal(day.messages.order_id[fills.row], labels["order_id"])
    np.testing.assert_array_equal(fills.price, labels["price"])
    np.testing.assert_array_equal(fills.side == BUY, labels["side"] == 1)
    np.testing.assert_array_equal(fills.outcome == Outcome.FILLED, labels["filled_qty"] > 0)
    unfilled_open = (labels["outcome"] == OUTCOMES.index("censored")) & (labels["filled_qty"] == 0)
    np.testing.assert_array_equal(fills.outcome == Outcome.OPEN, unfilled_open)
    cancelled = fills.outcome == Outcome.CANCELLED
    np.testing.assert_array_equal((fills.time + fills.duration)[cancelled], labels["t_end"][cancelled])
    return len(fills.row)


def itch_to_books(days, folder):
    path = Path(folder) / f"{days[0].date:%m%d%Y}.NASDAQ_ITCH50.gz"
    path.write_bytes(gzip.compress(itch_file(days), compresslevel=6))
    asked = [day.symbol for day in days[:ASKED]]

    def ours():
        os.utime(path)  # a file that has not changed would be answered from memory
        return list(read(path, symbols=asked))

    def theirs():
        feed = itch_book.open(str(path), price_type="fixed")
        return [batch.depth for batch in feed.batches(tables=("depth",), depth=10, symbols=asked)]

    batches = theirs()
    depth = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    checked = sum(check_books(day, depth, locate) for locate, day in enumerate(ours(), 1))
    work = f"gzipped ITCH to ten-level books, {ASKED} of {len(days)} simulated symbols"
    return Row(work, "itch-book", *race(ours, theirs), 2, f"ten levels at {checked:,} moments")


def check_books(day, depth, locate):
    """itch-book writes a row only where the ten levels change."""
    own = np.flatnonzero(depth["locate"] == locate)
    latest = own[np.searchsorted(depth["ts_event"][own], day.time[day.moment], "right") - 1]
    for name, values in day.book.columns().items():
        quote, part, level = name.split("_")
        column = f"{quote}_{'px' if part == 'price' else 'sz'}_{int(level) - 1:02}"
        np.testing.assert_array_equal(values[day.moment], depth[column][latest])
    return len(latest)


def rows():
    records = databento.DBNStore.from_file(sample(ESH4)).to_ndarray()
    yield databento_replay(records, books=True)
    labels_alone = databento_replay(records, books=False)
    labels_alone.agreement += f"; untimed, {check_probes(records):,} probes' fill times"
    yield labels_alone
    markets = "small-tick", "large-tick"
    days = [simulate(1, EVENTS, markets[n % 2], levels=1, symbol=f"SIMN{n}")[0] for n in range(max(SYMBOLS))]
    for symbols in SYMBOLS:
        with tempfile.TemporaryDirectory() as folder:
            yield itch_to_books(days[:symbols], folder)


if __name__ == "__main__":
    show(rows())
