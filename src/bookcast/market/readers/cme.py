"""When a CME Globex market was not matching. Its order feed has no status, so this is inferred."""

import calendar
import datetime as dt

import numpy as np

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

    moments = np.append(np.flatnonzero(moment), len(time))
    calls = np.flatnonzero(moment & crossed(book))
    stops = moments[np.searchsorted(moments, calls) + 1]
    after_trade = np.append(0, moments[np.searchsorted(moments, trades)] + 1)
    starts = after_trade[np.searchsorted(trades, calls, "right")]
    if pause < resume:
        starts = np.where(pause <= calls, np.maximum(starts, pause), starts)
    done = 0
    for start, stop in zip(np.minimum(starts, calls).tolist(), stops.tolist(), strict=True):
        open_[max(start, done) : stop] = False
        done = stop
    return open_


def crossed(book: Book) -> np.ndarray:
    price, size = book.price[:, 0], book.size[:, 0]
    return (price[BUY] >= price[SELL]) & (size[BUY] > 0) & (size[SELL] > 0)
