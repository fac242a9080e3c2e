"""Fixed probes on both sides of every moment, beside mbo-queue's shadow orders and hftbacktest."""

from dataclasses import replace

import databento
import hftbacktest as hft
import numba
import numpy as np
from mboq import fast as mbo_queue

from benchmarks.feeds import ESH4, TICK, check_probes, passive
from benchmarks.timing import Row, race, sample, show
from bookcast.labels.fills import label_orders
from bookcast.labels.orders import Orders, Outcome
from bookcast.labels.placement import direction
from bookcast.market.day import BUY, Kind
from bookcast.market.modifies import replay
from bookcast.market.read import read

ORACLE = "probe-oracle/AAPL_first_hour.zip"
GOOG = "lobster/LOBSTER_SampleFile_GOOG_2012-06-21_10.zip"
WORK = "probes at every moment, both sides"
AGGRESSOR = 1  # an order id that the sample does not use
ROW = 10  # hftbacktest's clock counts rows, this far apart, so that a probe can join between two


def replay_and_label(day, orders):
    """The peers build the book as they go, so that is timed on this side too."""
    return label_orders(replace(day, book=replay(day.messages, 1)[0]), orders)


def beside_mbo_queue():
    records = databento.DBNStore.from_file(sample(ESH4)).to_ndarray()
    day, theirs = read(sample(ESH4))[0], passive(records)
    times = race(
        lambda: replay_and_label(day, Orders(orders="fixed", cross=False)),
        lambda: mbo_queue.run(theirs, TICK, place_times=day.time[day.sample_rows]),
    )
    return Row(f"{WORK}: ESH4", "mbo-queue", *times, 20, f"{check_probes(records):,} fill times")


def hft_events(day):
    """The messages as hftbacktest takes them.

    It lets an execution fill no order that is better than the feed's best price. So the aggressor is shown
    too, as an opposite order that comes and goes one tick short of the execution.
    """
    events, left = [], {}

    def write(action, side, order_id, price, size=0):
        flags = hft.EXCH_EVENT | hft.LOCAL_EVENT | (hft.BUY_EVENT if side == BUY else hft.SELL_EVENT)
        events.append((flags | action, time, time, price, size, order_id, 0, 0))

    columns = (column.tolist() for column in day.messages)
    for row, (kind, side, order_id, price, size) in enumerate(zip(*columns, strict=True)):
        time = ROW * (row + 1)
        if kind == Kind.ADD:
            left[order_id] = size
            write(hft.ADD_ORDER_EVENT, side, order_id, price, size)
        if kind == Kind.EXECUTE:
            for action in (hft.ADD_ORDER_EVENT, hft.CANCEL_ORDER_EVENT):
                write(action, 1 - side, AGGRESSOR, price + direction(side) * day.tick, size)
        if kind in (Kind.CANCEL, Kind.DELETE, Kind.EXECUTE) and order_id in left:
            left[order_id] -= left[order_id] if kind == Kind.DELETE else size
            if kind == Kind.EXECUTE:
                write(hft.FILL_EVENT, side, order_id, price, size)
            if not left[order_id]:
                write(hft.CANCEL_ORDER_EVENT, side, order_id, price)
    return np.array(events, hft.types.event_dtype)


@numba.njit
def hft_fill_rows(backtest, row, side, price, last_row):
    """Submit each probe after its row, and cancel it after its last. -1 for no fill."""
    placed, expired = 0, 0
    backtest.elapse(ROW // 2)
    for now in range(last_row[-1] + 1):
        while placed < len(row) and row[placed] == now:
            if side[placed] == BUY:
                backtest.submit_buy_order(0, placed, price[placed], 1.0, hft.GTC, hft.LIMIT, False)
            else:
                backtest.submit_sell_order(0, placed, price[placed], 1.0, hft.GTC, hft.LIMIT, False)
            placed += 1
        while expired < placed and last_row[expired] == now:
            if backtest.orders(0).get(expired).cancellable:
                backtest.cancel(0, expired, False)
            expired += 1
        backtest.elapse(ROW)
    fill_rows = np.full(len(row), -1)
    for probe in range(len(row)):
        order = backtest.orders(0).get(probe)
        if order.status == hft.FILLED:
            fill_rows[probe] = order.exch_timestamp // ROW - 1
    return fill_rows


def beside_hftbacktest():
    day, orders = read(sample(ORACLE))[0], Orders(orders="fixed", hidden=False)
    fills, events = replay_and_label(day, orders), hft_events(day)
    last_row = np.searchsorted(day.time, fills.time + orders.horizon_ns, "right") - 1

    def theirs():
        asset = hft.BacktestAsset().data(events).linear_asset(1.0).constant_order_latency(0, 0)
        asset = asset.l3_fifo_queue_model().no_partial_fill_exchange().tick_size(day.tick).lot_size(1.0)
        backtest = hft.HashMapMarketDepthBacktest([asset])
        fill_rows = hft_fill_rows(backtest, fills.row, fills.side, fills.price.astype(float), last_row)
        backtest.close()
        return fill_rows

    np.testing.assert_array_equal(np.where(fills.outcome == Outcome.FILLED, fills.end_row, -1), theirs())
    times = race(lambda: replay_and_label(day, orders), theirs, rounds=10)
    return Row(f"{WORK}: AAPL", "hftbacktest", *times, 20, f"{len(fills.row):,} fill rows")


def flat_in_the_horizon(kind):
    """Flat is taken to mean that waiting all day costs at most half as much again as waiting a second."""
    day = read(sample(GOOG))[0]
    long, short = (Orders(orders=kind, horizon=horizon) for horizon in ("none", "1s"))
    patient, hasty = label_orders(day, long), label_orders(day, short)
    in_time = (patient.outcome == Outcome.FILLED) & (patient.duration <= short.horizon_ns)
    np.testing.assert_array_equal(in_time, hasty.outcome == Outcome.FILLED)
    times = race(lambda: label_orders(day, long), lambda: label_orders(day, short), rounds=15)
    return Row(f"{kind} probes with no horizon: GOOG", "a horizon of 1 s", *times, 0.67, "fills within 1 s")


def rows():
    yield beside_mbo_queue()
    yield beside_hftbacktest()
    yield from map(flat_in_the_horizon, ("fixed", "pegged"))


if __name__ == "__main__":
    show(rows())
