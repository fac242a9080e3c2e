"""Small days for the tests of labels: written out by hand, or drawn at random with every awkward event."""

import datetime as dt
import random
from dataclasses import replace

import numpy as np

from bookcast.market.assemble import RawDay, assemble
from bookcast.market.day import BUY, SELL, Book, Kind, Messages
from bookcast.market.options import Options

MILLISECOND = 1_000_000
HALT, RESUME = -1, 1  # as the price of a `STATUS` row


def toy_day(rows, levels=10, tick=1):
    """A day from rows of (milliseconds, kind, side, id, price, size), whose messages cover every depth."""
    time, kind, side, order_id, price, size = np.array(rows, np.int64).T.copy()
    trading = np.ones(len(rows), bool)
    for row in np.flatnonzero(kind == Kind.STATUS):
        trading[row:] = price[row] == RESUME
    raw = RawDay(
        symbol="TOY",
        date=dt.date(1970, 1, 1),
        zone="UTC",
        place=str,
        time=time * MILLISECOND,
        messages=Messages(kind.astype(np.int8), side.astype(np.int8), order_id, price, size),
        trading=trading,
        price_scale=100,
        whole_book=True,
    )
    return replace(assemble(raw, Options(levels=levels)), tick=tick)


def top_levels(day, levels):
    """The day as a vendor would cut it: without the rows that concern only deeper orders."""
    book = Book(*(part[:, :levels] for part in day.book))
    keep = np.append(True, np.any([np.diff(part).any(axis=(0, 1)) for part in book], axis=0))
    keep |= np.isin(day.messages.kind, [Kind.EXECUTE, Kind.HIDDEN, Kind.STATUS, Kind.AUCTION])
    time = day.time[keep]
    return replace(
        day,
        time=time,
        messages=Messages(*(column[keep] for column in day.messages)),
        book=Book(*(np.ascontiguousarray(part[:, :, keep]) for part in book)),
        moment=np.append(time[1:] != time[:-1], True),
        trading=day.trading[keep],
        whole_book=False,
    )


def random_day(seed, rows=150):
    """Rows come 0 to 3 ms apart, so ties with horizons and latencies are common."""
    return toy_day(_Traders(seed).play(rows), tick=2)


class _Traders:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.rows, self.resting, self.now, self.centre, self.halted = [], {}, 0, 200, False

    def play(self, rows):
        weights = {self.add: 40, self.delete: 10, self.reduce: 5, self.modify: 8, self.sweep: 10}
        weights |= {self.hidden: 4, self.halt: 0.6, self.auction: 0.4, self.clear: 0.2}
        for _ in range(6):
            self.add(Kind.SEED)
        while len(self.rows) < rows:
            self.now += self.random.choice([0, 1, 1, 2, 3])
            self.centre += 2 * self.random.choice([-1, 0, 0, 0, 0, 1])
            if self.halted and self.random.random() < 0.3:
                self.halt()
            act = self.random.choices(list(weights), list(weights.values()))[0]
            (act if self.resting else self.add)()
        return self.rows

    def write(self, kind, side=BUY, order_id=0, price=0, size=0):
        self.rows.append((self.now, kind, side, order_id, price, size))

    def queue(self, side):
        """Ids in price-time priority."""
        sign = -1 if side == BUY else 1
        ids = [order_id for order_id, order in self.resting.items() if order[0] == side]
        return sorted(ids, key=lambda order_id: sign * self.resting[order_id][1])

    def add(self, kind=Kind.ADD, side=None, order_id=None):
        side = self.random.choice([BUY, SELL]) if side is None else side
        outwards = -2 if side == BUY else 2
        price = self.centre + outwards * self.random.randint(1, 3)
        if (opposite := self.queue(1 - side)) and self.random.random() < 0.98:  # else it may cross the book
            price = (min if side == BUY else max)(price, self.resting[opposite[0]][1] + outwards)
        order_id = order_id or len(self.rows) + 1
        self.resting[order_id] = [side, price, self.random.randint(1, 6)]
        self.write(kind, side, order_id, *self.resting[order_id][1:])

    def remove(self, kind, order_id, most):
        side, price, left = self.resting[order_id]
        self.write(kind, side, order_id, price, min(left, most))
        self.resting[order_id][2] -= min(left, most)
        if left <= most:
            del self.resting[order_id]
        return min(left, most)

    def delete(self):
        self.remove(Kind.DELETE, self.random.choice(list(self.resting)), 99)

    def reduce(self):
        self.remove(Kind.CANCEL, self.random.choice(list(self.resting)), self.random.randint(1, 3))

    def modify(self):
        self.delete()
        self.add(side=self.rows[-1][2], order_id=self.rows[-1][3])

    def sweep(self):
        wanted = self.random.randint(1, 14)
        for order_id in self.queue(self.random.choice([BUY, SELL])):
            if wanted and self.random.random() < 0.9:  # real feeds break priority now and then
                wanted -= self.remove(Kind.EXECUTE, order_id, wanted)

    def hidden(self):
        price = self.centre + self.random.randint(-5, 5)  # odd prices are off the tick
        self.write(Kind.HIDDEN, price=price, size=self.random.randint(1, 4))

    def halt(self):
        self.halted = not self.halted
        self.write(Kind.STATUS, price=HALT if self.halted else RESUME)

    def auction(self):
        self.sweep()
        self.write(Kind.AUCTION, order_id=-3, price=self.centre, size=5)

    def clear(self):
        before, self.resting = self.resting, {}
        self.write(Kind.CLEAR)
        for order_id, (side, _, _) in before.items():
            self.add(Kind.SEED, side, order_id)
