"""What became of the real orders in the data. docs/fill-rules.md states the rules."""

from functools import partial

import numpy as np

from bookcast.compiled import inlined, kernel
from bookcast.labels.instants import Instants
from bookcast.labels.lifetimes import add_rows, expire, interrupted, messages_in, rows_until_expiry
from bookcast.labels.orders import Fills, Orders, Outcome, Reason
from bookcast.labels.placement import direction, directions
from bookcast.labels.reach import ANY_AGE, first_reaching, index_reaches
from bookcast.market.day import BUY, SELL, Day, Kind, Messages
from bookcast.threads import together

ORDER = np.dtype(
    [
        ("left", np.int64),  # 0 or less once the data has shown its end
        ("executed", np.int64),  # by `last_row`
        ("last_row", np.int64),  # the last that may decide its outcome
        ("last_seen", np.int64),  # the row of its last own message
    ]
)


def tracked_adds(
    day: Day, orders: Orders, instants: Instants | None = None, sides: np.ndarray | None = None
) -> np.ndarray:
    """The rows of the adds in open trading within the day's hours, or of the first after each instant."""
    stops = interrupted(day)
    messages = messages_in(day, 0, len(stops))
    first, stop = np.searchsorted(day.time, day.hours)
    rows = first + np.flatnonzero(((messages.kind == Kind.ADD.value) & ~stops)[first:stop])
    if orders.level or orders.inside:
        rows = rows[_placed_as_asked(day, messages, rows, orders)]
    if instants is None:
        return rows
    if sides is None:
        return _first_after(rows, instants.row)
    by_side = [
        _first_after(rows[messages.side[rows] == side], instants.row[sides == side]) for side in (BUY, SELL)
    ]
    return np.union1d(*by_side)


def label_tracked(day: Day, orders: Orders, rows: np.ndarray) -> Fills:
    """What became of the orders added at `rows`, some of those that `tracked_adds` gives."""
    stops = interrupted(day)
    if not len(rows):
        return _pending(day, orders, rows, stops)
    # Rows after the horizon serve only to tell a lost order from an open one.
    stop = rows_until_expiry(day, day.time[rows[-1]], orders.horizon_ns if day.whole_book else None)
    later = messages_in(day, rows[0], stop)
    added, fills = together(
        partial(add_rows, later.kind, later.order_id),
        partial(_pending, day, orders, rows, stops),
        rows=len(later.kind),
    )
    states = _follow(fills, later, added, day.time, stops, orders.event == "complete")
    if not day.whole_book:
        for side in (BUY, SELL):
            _mark_lost(fills, states, side, _view_edges(day, side, rows[0], fills.end_row[-1] + 1), day.time)
    return fills


def _pending(day: Day, orders: Orders, rows: np.ndarray, stops: np.ndarray) -> Fills:
    messages = messages_in(day, 0, len(stops))
    own = {name: getattr(messages, name)[rows] for name in ("side", "price", "size")}
    fills = Fills.pending(
        row=rows, time=day.time[rows], known_row=_last_marked_before(day.quoted, rows), **own
    )
    expire(fills, day, stops, orders.horizon_ns)
    return fills


@kernel
def _last_marked_before(marked: np.ndarray, rows: np.ndarray) -> np.ndarray:
    found = np.empty(len(rows), np.int64)
    last, searched = -1, 0
    for index in range(len(rows)):
        for row in range(rows[index] - 1, searched - 1, -1):
            if marked[row]:
                last = row
                break
        found[index], searched = last, rows[index]
    return found


def _placed_as_asked(day: Day, messages: Messages, rows: np.ndarray, orders: Orders) -> np.ndarray:
    """Marks the adds at `orders.level`, or `orders.inside` the spread, of the book that they saw."""
    side, price, known = messages.side[rows], messages.price[rows], _last_marked_before(day.quoted, rows)

    def ahead_of(level: int) -> np.ndarray:
        """By how much each price is better than that level; an empty level is worse than any price."""
        cell = side, level - 1, known
        return np.where(day.book.size[cell] > 0, directions(side) * (price - day.book.price[cell]), ANY_AGE)

    if orders.level <= 1:
        return (known >= 0) & (ahead_of(1) == orders.inside * day.tick)
    return (known >= 0) & (ahead_of(orders.level - 1) < 0) & (ahead_of(orders.level) >= 0)


def _first_after(adds: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those of `adds` that are the first after one of `rows`."""
    first = np.zeros(len(adds) + 1, bool)
    first[np.searchsorted(adds, rows, "right")] = True
    return adds[first[:-1]]


@kernel
def _follow(
    fills: Fills, messages: Messages, added: np.ndarray, time: np.ndarray, stops: np.ndarray, complete: bool
) -> np.ndarray:
    """Apply each order's own `messages`, which begin with the first add. Returns the orders' final states."""
    states = np.empty(len(fills.row), ORDER)
    order_added_at = np.full(len(added), -1, np.int32)
    for order in range(len(states)):
        state, end = states[order], fills.end_row[order]
        state.left, state.executed, state.last_seen = fills.size[order], 0, fills.row[order]
        state.last_row = end - stops[end]
        order_added_at[fills.row[order] - fills.row[0]] = order
    _apply_messages(fills, states, messages, added, order_added_at, time, complete)
    for order in range(len(states)):
        fills.filled[order] = min(states[order].executed / fills.size[order], 1.0)
        fills.fill_price[order] = fills.price[order] if states[order].executed else np.nan
    return states


@inlined
def _apply_messages(
    fills: Fills,
    states: np.ndarray,
    messages: Messages,
    added: np.ndarray,
    order_added_at: np.ndarray,
    time: np.ndarray,
    complete: bool,
) -> None:
    for index in range(len(added)):
        row, kind = fills.row[0] + index, messages.kind[index]
        if added[index] < 0 or kind == Kind.ADD or kind == Kind.SEED:
            continue
        order = order_added_at[added[index]]
        if order < 0 or states[order].left <= 0:
            continue
        state = states[order]
        state.left = 0 if kind == Kind.DELETE else state.left - messages.size[index]
        state.last_seen = row
        if row > state.last_row:
            continue
        if kind == Kind.EXECUTE:
            state.executed += messages.size[index]
            if state.left <= 0 or not complete:
                _end(fills, order, Outcome.FILLED.value, row, time[row])
        elif state.left <= 0:
            _end(fills, order, Outcome.CANCELLED.value, row, time[row])


@inlined
def _end(fills: Fills, order: int, outcome: int, row: int, time: int) -> None:
    """The first outcome stands."""
    if fills.outcome[order] == Outcome.OPEN:
        fills.outcome[order], fills.end_row[order] = outcome, row
        fills.duration[order] = time - fills.time[order]
        fills.reason[order] = Reason.EXECUTED if outcome == Outcome.FILLED else Reason.NONE


def _view_edges(day: Day, side: int, first: int, stop: int) -> np.ndarray:
    """Each change of the deepest price shown, as an entry that reaches the orders beyond that price."""
    price, size = day.book.price[side, -1, first:stop], day.book.size[side, -1, first:stop]
    edge = np.where(size > 0, -direction(side) * price, ANY_AGE)
    changes = np.flatnonzero(np.append(True, edge[1:] != edge[:-1]))
    return index_reaches(first + changes, edge[changes], -1)


@kernel
def _mark_lost(fills: Fills, states: np.ndarray, side: int, edges: np.ndarray, time: np.ndarray) -> None:
    for order in range(len(states)):
        state = states[order]
        if fills.side[order] != side or state.left <= 0 or state.last_seen >= state.last_row:
            continue
        unseen_from, price = state.last_seen + 1, -direction(side) * fills.price[order]
        edge_then = int(np.searchsorted(edges["row"], unseen_from, "right")) - 1
        row = max(edges[first_reaching(edges, edge_then, price, 0, state.last_row)].row, unseen_from)
        if row <= state.last_row:
            _end(fills, order, Outcome.LOST.value, row, time[row])
