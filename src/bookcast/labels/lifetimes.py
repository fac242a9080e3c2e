"""What probes and tracked orders share: whose message a row is, and when the wait for a fill runs out."""

import numpy as np

from bookcast.compiled import inlined, step
from bookcast.labels.instants import rows_until_close
from bookcast.labels.orders import Fills
from bookcast.market.day import Day, Kind, Messages
from bookcast.market.orders import NO_SLOT, capacity_of, find, grown_table, new_table, pop, put
from bookcast.units import LONGEST


def messages_in(day: Day, first: int, stop: int) -> Messages:
    assert day.messages is not None
    return Messages(*(column[first:stop] for column in day.messages))


def add_rows(kind: np.ndarray, order_id: np.ndarray) -> np.ndarray:
    """For each row, the row that added the order it concerns; -1 if that add is not among the rows."""
    added = np.empty(len(kind), np.int64)
    table = new_table(1024)
    row, held = _trace(kind, order_id, added, table, 0, 0)
    while row < len(kind):
        table = grown_table(table, 4 * held)
        row, held = _trace(kind, order_id, added, table, row, held)
    return added


@step
def _trace(
    kind: np.ndarray, order_id: np.ndarray, added: np.ndarray, table: np.ndarray, row: int, held: int
) -> tuple[int, int]:
    """Go on from `row` until the rows end or the table is full. Returns the next row and the ids held."""
    while row < len(kind) and held < capacity_of(table):
        added[row] = NO_SLOT
        if kind[row] == Kind.ADD:
            added[row] = row
            held += put(table, order_id[row], row) == NO_SLOT
        elif kind[row] == Kind.DELETE or kind[row] == Kind.SEED:
            added[row] = pop(table, order_id[row])
            held -= added[row] != NO_SLOT
        elif kind[row] == Kind.EXECUTE or kind[row] == Kind.CANCEL:
            added[row] = find(table, order_id[row])
        row += 1
    return row, held


def interrupted(day: Day) -> np.ndarray:
    """Marks, up to the close, the rows that end every wait: halts, a cleared book, and an auction's event."""
    kind = messages_in(day, 0, rows_until_close(day)).kind
    marked = ~day.trading[: len(kind)] | (kind == Kind.CLEAR.value)
    prints = np.flatnonzero(kind == Kind.AUCTION.value)
    if len(prints):
        marked[prints] = True
        _mark_back_to_moments(marked, prints, day.moment)
    return marked


@step
def _mark_back_to_moments(marked: np.ndarray, rows: np.ndarray, moment: np.ndarray) -> None:
    for row in rows:
        while row > 0 and not moment[row - 1] and not marked[row - 1]:
            row -= 1
            marked[row] = True


def rows_until_expiry(day: Day, time: int, horizon: int | None) -> int:
    """How many of the day's rows can matter to orders that are placed by `time`."""
    return int(np.searchsorted(day.time, min(int(time) + (horizon or LONGEST), day.close), "right"))


def expire(fills: Fills, day: Day, stops: np.ndarray, horizon: int | None) -> None:
    """Give each order the `duration` and `end_row` that it has if nothing happens to it."""
    _expire(fills, day.time, np.append(np.flatnonzero(stops), len(day)), horizon or LONGEST, day.close)


@step
def _expire(fills: Fills, time: np.ndarray, stop_rows: np.ndarray, horizon: int, close: int) -> None:
    last, stop = 0, 0
    for order in range(len(fills.row)):
        deadline = min(fills.time[order] + horizon, close)
        last = last_row_by(time, deadline, max(last, fills.row[order]))
        while stop_rows[stop] <= fills.row[order]:
            stop += 1
        if stop_rows[stop] <= last:
            deadline = max(time[stop_rows[stop]], fills.time[order])
        fills.end_row[order] = min(last, stop_rows[stop])
        fills.duration[order] = deadline - fills.time[order]


@inlined
def last_row_by(time: np.ndarray, instant: int, row: int) -> int:
    """The last row up to `instant`, looking onwards from `row`."""
    while row + 1 < len(time) and time[row + 1] <= instant:
        row += 1
    return row
