"""The market as a live scorer knows it. Every message is checked here before it changes anything."""

import datetime as dt
from typing import Any

import numpy as np

from bookcast.errors import BookcastError
from bookcast.features.inputs import Coverage
from bookcast.live.book import Keeper
from bookcast.live.calendar import Calendar
from bookcast.live.feed import Feed, Status, bound, take
from bookcast.live.messages import SHARE, TICK, book_row, encode, instant
from bookcast.live.questions import Questions
from bookcast.units import as_date

Form = tuple[int, bool]  # the columns of a message's book, and whether it has a kind

NO_ROW = np.zeros(0)
NO_MESSAGE = 0, 0, 0, 0, 0
QUOTED, BAD_BOOK, FULL = Status.QUOTED.value, Status.BAD_BOOK.value, Status.FULL.value


class Market:
    def __init__(self, feed: Feed, models: list[Questions], price_scale: float, calendar: Calendar) -> None:
        self.feed, self.models, self.price_scale, self.calendar = feed, models, price_scale, calendar
        self._keep_with(Keeper.empty())

    def new_day(self, date: dt.date | str | None, keep_book: bool) -> None:
        self.date = None if date is None else as_date(date)
        self.time = self.stop = 0  # the next message's time is from the first, up to the second
        self.opened: int | None = None  # the first time at which the book was quoted
        self.status, self.last, self.trading = Status.EMPTY_SIDE.value, True, True
        self.form: Form | None = None  # of the latest message
        self.feed.latest.fill(0)
        if not keep_book:
            self._keep_with(Keeper.empty())

    def update(
        self,
        time: Any,
        kind: Any,
        side: Any,
        order_id: Any,
        price: Any,
        size: Any,
        book: Any,
        trading: Any,
        last: Any,
    ) -> None:
        time, row = instant(time), NO_ROW if book is None else book_row(book)
        form = len(row), kind is not None
        if form != self.form:
            self._check_form(*form)
        message = NO_MESSAGE
        if kind is not None:
            message = encode(kind, side, order_id, price, size, self.price_scale, book is not None)
        trading, last = self.trading if trading is None else _flag(trading, "trading"), _flag(last, "last")
        date, stop = self.date, self.stop
        if self.form is None:
            date, stop = self._open(time)
        elif not self.time <= time < stop:
            raise self._out_of_order(time)
        while (status := self._take(time, message, row, trading, last)) == FULL:
            self._keep_with(self.keeper.with_room())
        if status == BAD_BOOK:
            raise BookcastError(
                f"the book at {time} is not sound; give numbers, from the best price outwards, with any "
                "empty levels last and of size 0"
            )
        self.time, self.status, self.last, self.trading = time, status, last, trading
        self.form, self.date, self.stop = form, date, stop
        if self.opened is None and status == QUOTED and last:
            self.opened = time

    def asked_at(self, now: Any) -> int | None:
        """The time of a question, or None if there is no book to act on."""
        now = self.time if now is None else instant(now)
        if self.form is not None and not self.time <= now < self.stop:
            raise self._out_of_order(now)
        return now if self.status == QUOTED and self.last else None

    def _keep_with(self, keeper: Keeper) -> None:
        fixed = self.feed, keeper, tuple(model.track for model in self.models), self.price_scale
        self.keeper, self._take = keeper, bound(take, fixed, 0, NO_MESSAGE, NO_ROW, True, True)

    def _open(self, time: int) -> tuple[dt.date, int]:
        """Start the features at a day's first message. Returns the date, and when it ends."""
        date = self.date or self.calendar.date_of(time)
        start, stop = self.calendar.span(date)
        if not start <= time < stop:
            raise BookcastError(f"{time} is not a time of {date}, in nanoseconds since 1970 UTC")
        midnight = self.calendar.midnight(date)
        for each in self.models:
            each.track.restart(each.model.inputs.new_state(TICK, self.price_scale, SHARE, midnight))
        return date, stop

    def _check_form(self, columns: int, has_kind: bool) -> None:
        if not (columns or has_kind):
            raise BookcastError("give a message's kind, the book, or both")
        if self.form is not None and bool(columns) != bool(self.form[0]):
            before = "came with a book" if self.form[0] else "came without a book"
            raise BookcastError(
                f"the day's earlier messages {before}; give one with every message, or with none"
            )
        for each in self.models:
            inputs, place = each.model.inputs, f"an update for {each.model.path}"
            inputs.check(Coverage(columns // 4 or inputs.levels, has_kind, True), place)

    def _out_of_order(self, time: int) -> BookcastError:
        if time < self.time:
            return BookcastError(
                f"{time} is before the latest message, {self.time}; time cannot run backwards"
            )
        return BookcastError(
            f"{time} is after {self.date} in {self.calendar.zone}; call new_day, or give the venue's zone"
        )


def _flag(value: Any, name: str) -> bool:
    if value is True or value is False or isinstance(value, np.bool_):
        return bool(value)
    raise BookcastError(f"{name} is True or False, not {value!r}")
