"""What became of the real orders in the data. docs/fill-rules.md states the rules."""

import numpy as np

from bookcast.compiled import kernel
from bookcast.labels.instants import Instants
from bookcast.labels.lifetimes import add_rows, expire, interrupted, messages_until_close
from bookcast.labels.orders import Fills, Orders, Outcome, Reason
from bookcast.labels.placement import direction
from bookcast.labels.reach import ANY_AGE, first_reaching, index_reaches
from bookcast.market.day import BUY, SELL, Day, Kind, Messages
from bookcast.market.orders import step

ORDER = np.dtype(
    [
        ("left", np.int64),  # 0 or less once the data has shown its end
        ("executed", np.int64),  # by `last_row`
        ("last_row", np.int64),  # the last that may decide its outcome
        ("last_seen", np.int64),  # the row of its last own message
    ]
)


def label_tracked(day: Day, orders: Orders, instants: Instants | None, sides: np.ndarray | None) -> Fills:
    messages = messages_until_close(day)
    stops = interrupted(day, messages)
    fills = _adds(day, messages, stops)
    if orders.level or orders.inside:
        fills = fills.take(_placed_as_asked(day, fills, orders))
    if instants is not None:
        fills = fills.take(_first_after(fills, instants, sides))
    expire(fills, day, stops, orders.horizon_ns)
    added = add_rows(messages.kind, messages.order_id)
    states = _follow(fills, messages, added, day.time, stops, orders.event == "complete")
    if not day.whole_book:
        for side in (BUY, SELL):
            _mark_lost(fills, states, side, _view_edges(day, side, len(stops)), day.time)
    return fills


def _adds(day: Day, messages: Messages, stops: np.ndarray) -> Fills:
    """The orders added in open trading within the day's hours."""
    first, stop = np.searchsorted(day.time, day.hours)
    row = first + np.flatnonzero(((messages.kind == Kind.ADD.value) & ~stops)[first:stop])
    own = {name: getattr(messages, name)[row] for name in ("side", "price", "size")}
    return Fills.pending(row=row, time=day.time[row], known_row=_last_marked_before(day.quoted, row), **own)


@kernel
def _last_marked_before(marked: np.ndarray, rows: np.ndarray) -> np.ndarray:
    found = np.empty(len(rows), np.int64)
    last, start = -1, 0
    for index in range(len(rows)):
        for row in range(start, rows[index]):
            last = row if marked[row] else last
        found[index], start = last, rows[index]
    return found


def _placed_as_asked(day: Day, fills: Fills, orders: Orders) -> np.ndarray:
    """Marks the orders at `orders.level`, or `orders.inside` the spread, of the book that they saw."""
    sign = np.where(fills.side == BUY, 1, -1)

    def ahead_of(level: int) -> np.ndarray:
        """By how much each price is better than that level; an empty level is worse than any price."""
        cell = fills.side, level - 1, fills.known_row
        return np.where(day.book.size[cell] > 0, sign * (fills.price - day.book.price[cell]), ANY_AGE)

    if orders.level <= 1:
        return (fills.known_row >= 0) & (ahead_of(1) == orders.inside * day.tick)
    return (fills.known_row >= 0) & (ahead_of(orders.level - 1) < 0) & (ahead_of(orders.level) >= 0)


def _first_after(fills: Fills, instants: Instants, sides: np.ndarray | None) -> np.ndarray:
    """The distinct indices of the first order added after each instant, on its side if it has one."""
    groups = [(fills.side >= 0, instants.row)]
    if sides is not None:
        groups = [(fills.side == side, instants.row[sides == side]) for side in (BUY, SELL)]
    chosen = []
    for eligible, rows in groups:
        candidates = np.flatnonzero(eligible)
        following = np.searchsorted(fills.row[candidates], rows, "right")
        chosen.append(candidates[following[following < len(candidates)]])
    return np.unique(np.concatenate(chosen))


@kernel
def _follow(
    fills: Fills, messages: Messages, added: np.ndarray, time: np.ndarray, stops: np.ndarray, complete: bool
) -> np.ndarray:
    """Apply each order's own messages. Returns the orders' final states."""
    states = np.empty(len(fills.row), ORDER)
    order_added_at = np.full(len(added), -1, np.int32)
    for order in range(len(states)):
        state, end = states[order], fills.end_row[order]
        state.left, state.executed, state.last_seen = fills.size[order], 0, fills.row[order]
        state.last_row = end - stops[end]
        order_added_at[fills.row[order]] = order
    _apply_messages(fills, states, messages, added, order_added_at, time, complete)
    for order in range(len(states)):
        fills.filled[order] = min(states[order].executed / fills.size[order], 1.0)
        fills.fill_price[order] = fills.price[order] if states[order].executed else np.nan
    return states


@step
def _apply_messages(
    fills: Fills,
    states: np.ndarray,
    messages: Messages,
    added: np.ndarray,
    order_added_at: np.ndarray,
    time: np.ndarray,
    complete: bool,
) -> None:
    for row in range(len(added)):
        kind = messages.kind[row]
        if added[row] < 0 or kind == Kind.ADD or kind == Kind.SEED:
            continue
        order = order_added_at[added[row]]
        if order < 0 or states[order].left <= 0:
            continue
        state = states[order]
        state.left = 0 if kind == Kind.DELETE else state.left - messages.size[row]
        state.last_seen = row
        if row > state.last_row:
            continue
        if kind == Kind.EXECUTE:
            state.executed += messages.size[row]
            if state.left <= 0 or not complete:
                _end(fills, order, Outcome.FILLED.value, row, time[row])
        elif state.left <= 0:
            _end(fills, order, Outcome.CANCELLED.value, row, time[row])


@step
def _end(fills: Fills, order: int, outcome: int, row: int, time: int) -> None:
    """The first outcome stands."""
    if fills.outcome[order] == Outcome.OPEN:
        fills.outcome[order], fills.end_row[order] = outcome, row
        fills.duration[order] = time - fills.time[order]
        fills.reason[order] = Reason.EXECUTED if outcome == Outcome.FILLED else Reason.NONE


def _view_edges(day: Day, side: int, rows: int) -> np.ndarray:
    """Each change of the deepest price shown, as an entry that reaches the orders beyond that price."""
    price, size = day.book.price[side, -1, :rows], day.book.size[side, -1, :rows]
    edge = np.where(size > 0, -direction(side) * price, ANY_AGE)
    changes = np.flatnonzero(np.diff(edge, prepend=edge[:1] - 1))
    return index_reaches(changes, edge[changes], -1)


@kernel
def _mark_lost(fills: Fills, states: np.ndarray, side: int, edges: np.ndarray, time: np.ndarray) -> None:
    for order in range(len(states)):
        state = states[order]
        if fills.side[order] != side or state.left <= 0 or state.last_seen >= state.last_row:
            continue
        unseen_from, price = state.last_seen + 1, -direction(side) * fills.price[order]
        edge_then = np.searchsorted(edges.row, unseen_from, "right") - 1
        row = max(edges[first_reaching(edges, edge_then, price, 0, state.last_row)].row, unseen_from)
        if row <= state.last_row:
            _end(fills, order, Outcome.LOST.value, row, time[row])
