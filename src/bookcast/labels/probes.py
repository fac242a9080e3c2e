"""When hypothetical orders would have been filled. docs/fill-rules.md states the rules.

A probe's life is a run of stays, each at one price with one place in the queue. Only its first stay is
its own: every pegged probe of a side re-pegs at the same rows, so the later ones are worked out once.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from bookcast.compiled import inlined, kernel
from bookcast.labels.instants import Instants
from bookcast.labels.lifetimes import (
    add_rows,
    expire,
    interrupted,
    last_row_by,
    messages_in,
    rows_until_expiry,
)
from bookcast.labels.orders import Fills, Orders, Outcome, Reason
from bookcast.labels.placement import direction, probe_price
from bookcast.labels.reach import ANY_AGE, first_reaching, index_reaches
from bookcast.market.day import BUY, SELL, Book, Day, Kind
from bookcast.threads import together

NEVER = ANY_AGE
STAY = np.dtype(
    [
        ("decided", np.int64),  # the row of the moment whose price this follows
        ("price", np.int64),  # signed
        ("arrival", np.int64),  # when the venue has it
        ("joined", np.int64),  # the last row before that
        ("first_trade", np.int64),  # an entry of `Market.trades` after that row; none before it fills
        ("next_filling", np.int64),  # the first stay from this one on that brings a fill
    ]
)
PROBE = np.dtype(
    [
        ("wanted", np.int64),
        ("needed", np.int64),  # how much must be filled for the outcome to be FILLED
        ("last_row", np.int64),
        ("deadline", np.int64),
        ("first_price", np.int64),  # signed
        ("got", np.int64),
        ("taken", np.int64),  # the part of that which took liquidity
        ("extra_paid", np.float64),  # over the first price, which keeps the sum small and exact
        ("reason", np.int64),  # this and the next two are of the fill that brought `got` up to `needed`
        ("fill_row", np.int64),
        ("fill_time", np.int64),
    ]
)


class Market(NamedTuple):
    """A stretch of a day, as the probes of one side meet it."""

    side: int
    latency: int
    time: np.ndarray  # this and the next four are by row of the whole day
    kind: np.ndarray
    size: np.ndarray
    book: Book
    stops: np.ndarray
    first: int  # the first row of the stretch
    added: np.ndarray  # from that row on: the row that added the order concerned, or one before `first`
    trades: np.ndarray  # the rows that could fill a probe, indexed by `index_reaches`


def label_probes(day: Day, orders: Orders, instants: Instants, sides: np.ndarray | None = None) -> Fills:
    """Only the rows from the first decision to the last deadline are read, so a day can go in batches."""
    stops = interrupted(day)
    if not len(instants.row):
        return _place(day, orders, instants, sides, stops)
    first, stop = int(instants.row[0]), rows_until_expiry(day, instants.time[-1], orders.horizon_ns)
    messages = messages_in(day, first, stop)
    fills, added = together(
        partial(_place, day, orders, instants, sides, stops),
        lambda: first + add_rows(messages.kind, messages.order_id),
        rows=stop - first,
    )

    def prepare(side: int) -> tuple[Market, np.ndarray]:
        market = _market(day, orders, side, stops, first, added)
        followed = day.moment[: stop if orders.orders == "pegged" else 0]
        return market, _stays(market, followed, orders.level, orders.inside, day.tick)

    def settle(part: slice) -> None:
        for market, stays in markets:
            _settle(fills.take(part), market, stays, orders.event == "complete")

    markets = together(partial(prepare, BUY), partial(prepare, SELL), rows=stop - first)
    half = len(fills.row) // 2
    together(partial(settle, slice(half)), partial(settle, slice(half, None)), rows=len(fills.row))
    return fills


def _place(
    day: Day, orders: Orders, instants: Instants, sides: np.ndarray | None, stops: np.ndarray
) -> Fills:
    """An unfilled probe at each instant, on the side given or on both, where the book has a place for it."""
    row, time = (np.repeat(np.asarray(part, np.int64), 2 if sides is None else 1) for part in instants)
    side = (
        np.tile(np.array([BUY, SELL], np.int8), len(instants.row))
        if sides is None
        else np.array(sides, np.int8)
    )
    price, possible = probe_prices(day.book, row, side, orders.level, orders.inside, day.tick)
    if not possible.all():
        row, time, side, price = row[possible], time[possible], side[possible], price[possible]
    size = np.full(len(row), orders.size * day.size_scale)
    fills = Fills.pending(row=row, time=time, side=side, price=price, size=size, known_row=row)
    expire(fills, day, stops, orders.horizon_ns)
    return fills


@kernel
def probe_prices(
    book: Book, rows: np.ndarray, sides: np.ndarray, level: int, inside: int, tick: int
) -> tuple[np.ndarray, np.ndarray]:
    price, possible = np.empty(len(rows), np.int64), np.empty(len(rows), np.bool_)
    for index in range(len(rows)):
        price[index], possible[index] = _price_at(book, rows[index], sides[index], level, inside, tick)
    return price, possible


@inlined
def _price_at(book: Book, row: int, side: int, level: int, inside: int, tick: int) -> tuple[int, bool]:
    return probe_price(book.price[:, :, row], book.size[:, :, row], side, level, inside, tick)


def _market(day: Day, orders: Orders, side: int, stops: np.ndarray, first: int, added: np.ndarray) -> Market:
    """Its trades are the rows that show someone willing to trade with `side`."""
    stop = first + len(added)
    messages = messages_in(day, first, stop)
    kind, own = messages.kind, messages.side == side
    executed = willing = (kind == Kind.EXECUTE.value) & own
    if orders.cross:
        willing = willing | (kind == Kind.ADD.value) & ~own
    if orders.hidden:
        willing = willing | (kind == Kind.HIDDEN.value)
    rows = np.flatnonzero(willing & ~stops[first:stop])
    age = np.where(executed[rows], added[rows], ANY_AGE) if orders.rule == "queue" else ANY_AGE
    trades = index_reaches(first + rows, direction(side) * messages.price[rows], age)
    so_far = messages_in(day, 0, len(stops))
    time = day.time[: len(stops)]
    return Market(
        side, orders.latency_ns, time, so_far.kind, so_far.size, day.book, stops, first, added, trades
    )


@kernel
def _stays(market: Market, moment: np.ndarray, level: int, inside: int, tick: int) -> np.ndarray:
    """A stay for each moment at which the pegged price changes, and a last one that never begins."""
    stays = np.empty(max(len(moment) - market.first, 0) + 1, STAY)
    count, price, joined, trade = 0, NEVER, 0, 0
    for row in range(market.first, len(moment)):
        if not moment[row]:
            continue
        wanted, possible = _price_at(market.book, row, market.side, level, inside, tick)
        if possible and direction(market.side) * wanted != price:
            price = direction(market.side) * wanted
            joined, trade = _send(stays[count], market, row, market.time[row], price, joined, trade)
            count += 1
    last = stays[count]
    last.decided, last.joined, last.next_filling = NEVER, NEVER, count
    _find_filling(stays[: count + 1], market, np.empty(1, PROBE)[0])
    return stays[: count + 1].copy()


@inlined
def _send(
    stay: np.record, market: Market, row: int, time: int, price: int, joined: int, trade: int
) -> tuple[int, int]:
    """Begin a stay decided on at `time`. `joined` and `trade` come from the call before, as a head start."""
    stay.decided, stay.price, stay.arrival = row, price, time + market.latency
    # A delayed order loses a tie with a message; an instant one acts right after the moment that it saw.
    stay.joined = last_row_by(market.time, stay.arrival - (market.latency == 0), max(joined, row))
    while market.trades[trade].row <= stay.joined:
        trade += 1
    stay.first_trade = trade
    return stay.joined, trade


@inlined
def _find_filling(stays: np.ndarray, market: Market, probe: np.record) -> None:
    for index in range(len(stays) - 2, -1, -1):
        _begin(probe, 1, 1, stays[index].price, len(market.time) - 1, NEVER)
        _rest(probe, market, stays[index], stays[index + 1].joined)
        stays[index].next_filling = index if probe.got else stays[index + 1].next_filling


@kernel
def _settle(fills: Fills, market: Market, stays: np.ndarray, complete: bool) -> None:
    _settle_each(fills, market, stays, complete, np.empty(1, PROBE)[0], np.empty(1, STAY)[0])


@inlined
def _settle_each(
    fills: Fills, market: Market, stays: np.ndarray, complete: bool, probe: np.record, first: np.record
) -> None:
    joined, trade, repeg = 0, 0, 0
    first.price = NEVER
    for order in range(len(fills.row)):
        if fills.side[order] != market.side:
            continue
        row, time, size = fills.row[order], fills.time[order], fills.size[order]
        price = direction(market.side) * fills.price[order]
        while stays[repeg].decided <= row:
            repeg += 1
        _begin(
            probe, size, size if complete else 1, price, fills.end_row[order], time + fills.duration[order]
        )
        # Trades that missed the probe before this one also miss a later one at the same price.
        missed = first.first_trade if first.price == price else 0
        joined, trade = _send(first, market, row, time, price, joined, trade)
        first.first_trade = first_reaching(market.trades, max(trade, missed), price, joined, probe.last_row)
        _rest(probe, market, first, stays[repeg].joined)
        later = stays[repeg].next_filling
        while probe.got < probe.wanted and stays[later].joined <= probe.last_row:
            _rest(probe, market, stays[later], stays[later + 1].joined)
            later = stays[later + 1].next_filling
        _record(fills, order, probe)


@inlined
def _begin(probe: np.record, size: int, needed: int, price: int, last_row: int, deadline: int) -> None:
    probe.wanted, probe.needed, probe.first_price = size, needed, price
    probe.last_row, probe.deadline = last_row, deadline
    probe.got, probe.taken, probe.extra_paid = 0, 0, 0.0


@inlined
def _rest(probe: np.record, market: Market, stay: np.record, until: int) -> None:
    """Give the probe what comes to it in one stay, which lasts through row `until`."""
    if market.latency:
        _take_liquidity(probe, market, stay)
    last_row, index = min(until, probe.last_row), stay.first_trade
    while probe.got < probe.wanted:
        index = first_reaching(market.trades, index, stay.price, stay.joined, last_row)
        row = market.trades[index].row
        if row > last_row:
            return
        reason = _reason(market, market.trades[index], stay)
        _fill(probe, market.size[row], stay.price, reason, row, market.time[row])
        index += 1


@inlined
def _reason(market: Market, trade: np.record, stay: np.record) -> int:
    if market.kind[trade.row] != Kind.EXECUTE:
        return Reason.CROSS.value if market.kind[trade.row] == Kind.ADD else Reason.HIDDEN.value
    if trade.price < stay.price:
        return Reason.THROUGH.value
    return Reason.BEHIND.value if market.added[trade.row - market.first] > stay.joined else Reason.AHEAD.value


@inlined
def _take_liquidity(probe: np.record, market: Market, stay: np.record) -> None:
    """An order that arrives to find the other side at or through its price trades with what is shown."""
    row, other = stay.joined, 1 - market.side
    if row > probe.last_row or stay.arrival > probe.deadline or (market.stops[row] and row > stay.decided):
        return
    for depth in range(market.book.price.shape[1]):
        price = direction(market.side) * market.book.price[other, depth, row]
        size = market.book.size[other, depth, row]
        if size == 0 or price > stay.price:
            return
        _fill(probe, size, price, Reason.MARKETABLE.value, row, stay.arrival)


@inlined
def _fill(probe: np.record, offered: int, price: int, reason: int, row: int, time: int) -> None:
    amount = min(offered, probe.wanted - probe.got)
    if probe.got < probe.needed:
        probe.reason, probe.fill_row, probe.fill_time = reason, row, time
    probe.got += amount
    probe.taken += amount * (reason == Reason.MARKETABLE)
    probe.extra_paid += float(price - probe.first_price) * amount


@inlined
def _record(fills: Fills, order: int, probe: np.record) -> None:
    fills.filled[order], fills.taken[order] = probe.got / probe.wanted, probe.taken / probe.wanted
    extra = probe.extra_paid / probe.got if probe.got else np.nan
    fills.fill_price[order] = fills.price[order] + direction(fills.side[order]) * extra
    if probe.got >= probe.needed:
        fills.outcome[order], fills.reason[order] = Outcome.FILLED, probe.reason
        fills.end_row[order], fills.duration[order] = probe.fill_row, probe.fill_time - fills.time[order]
