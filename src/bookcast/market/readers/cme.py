"""When a CME Globex market was not matching. Its order feed has no status, so this is inferred."""

import calendar
import datetime as dt

import numpy as np

from bookcast.compiled import inlined, step
from bookcast.market.day import BUY, SELL, Book
from bookcast.market.hours import instant

CHICAGO = "America/Chicago"
PAUSE = 16, 17  # hours from the Chicago midnight of a UTC date; the pause includes the pre-open
WEEKEND_PAUSE = {calendar.FRIDAY: (16, 48), calendar.SATURDAY: (-24, 48), calendar.SUNDAY: (-24, 17)}


def trading(
    date: dt.date, time: np.ndarray, moment: np.ndarray, trades: np.ndarray, book: Book
) -> np.ndarray:
    """False in the scheduled pause, unless something traded in it, and in each call phase.

    A call phase shows as a crossed book. It is taken to run from the last trade before it, or from the pause
    if that is later, until the auction has uncrossed the book. `trades` are rows.
    """
    hours = WEEKEND_PAUSE.get(date.weekday(), PAUSE)
    pause, resume = np.searchsorted(time, [instant(date, CHICAGO, dt.timedelta(hours=h)) for h in hours])
    open_ = np.ones(len(time), bool)
    open_[pause:resume] = ((pause <= trades) & (trades < resume)).any()
    price, size = book.price[:, 0], book.size[:, 0]
    crossed = moment & (price[BUY] >= price[SELL]) & (size[BUY] > 0) & (size[SELL] > 0)
    _close_calls(open_, moment, np.flatnonzero(crossed), trades, pause if pause < resume else 0)
    return open_


@step
def _close_calls(
    open_: np.ndarray, moment: np.ndarray, calls: np.ndarray, trades: np.ndarray, pause: int
) -> None:
    """`calls` are the rows of crossed moments."""
    trade = stop = 0
    for call in calls:
        start = pause if pause <= call else 0
        while trade < len(trades) and trades[trade] <= call:
            trade += 1
        if trade:
            start = max(start, min(_next_moment(moment, trades[trade - 1]) + 1, call))
        start, stop = max(start, stop), _next_moment(moment, call + 1)
        open_[start:stop] = False


@inlined
def _next_moment(moment: np.ndarray, row: int) -> int:
    while row < len(moment) and not moment[row]:
        row += 1
    return row
