"""Labels worked out the obvious way: one order at a time, row by row, straight from docs/fill-rules.md."""

import math
from collections import namedtuple

from bookcast.labels.orders import Outcome, Reason
from bookcast.market.day import BUY, SELL, Kind

Row = namedtuple("Row", "time kind side order_id price size book moment quoted stop")
Label = namedtuple("Label", "row time side price outcome reason duration end_row filled taken fill_price")
Part = namedtuple("Part", "row time reason price size")  # of a fill


def plain_rows(day):
    """The rows up to the close. `book[side]` lists the (price, size) of its occupied levels."""
    rows = []
    for row in range(len(day)):
        if day.time[row] > day.close:
            break
        message = [int(column[row]) for column in day.messages]
        book = [
            [level for level in zip(prices, sizes, strict=True) if level[1]]
            for prices, sizes in zip(*(part[:, :, row].tolist() for part in day.book), strict=True)
        ]
        in_auction = Kind.AUCTION in day.messages.kind[row:][day.time[row:] == day.time[row]].tolist()
        stop = not day.trading[row] or message[0] == Kind.CLEAR or in_auction
        quoted = day.moment[row] and day.trading[row] and all(book) and book[BUY][0][0] < book[SELL][0][0]
        rows.append(Row(int(day.time[row]), *message, book, bool(day.moment[row]), bool(quoted), stop))
    return rows


def better(side, price, other):
    return price > other if side == BUY else price < other


def wanted_price(book, side, orders, tick):
    depth = max(orders.level, 1) - 1
    if depth >= len(book[side]):
        return None
    price = book[side][depth][0] + (tick if side == BUY else -tick) * orders.inside
    if orders.inside and not (book[1 - side] and better(side, book[1 - side][0][0], price)):
        return None
    return price


def wait(day, rows, orders, row, time):
    """The rows that can decide an order's outcome, and the time and row at which it is otherwise open."""
    deadline = min(time + (orders.horizon_ns or math.inf), day.close)
    for later in range(row + 1, len(rows)):
        if rows[later].time > deadline:
            return range(row + 1, later), deadline, later - 1
        if rows[later].stop:
            return range(row + 1, later), rows[later].time, later
    return range(row + 1, len(rows)), deadline, len(rows) - 1


def fill_reason(now, side, price, behind, orders):
    if price is None or better(side, now.price, price):
        return None
    if now.kind == Kind.EXECUTE and now.side == side:
        if now.price != price:
            return Reason.THROUGH
        if now.order_id in behind:
            return Reason.BEHIND
        return Reason.AHEAD if orders.rule == "paper" else None
    if now.kind == Kind.ADD and now.side != side and orders.cross:
        return Reason.CROSS
    return Reason.HIDDEN if now.kind == Kind.HIDDEN and orders.hidden else None


def offers(day, rows, orders, row, time, side, first_price):
    """Everything that would have traded with a probe of unlimited size."""
    live, end_time, _ = wait(day, rows, orders, row, time)
    price, behind, last_sent = None, set(), first_price
    in_flight = [(time + orders.latency_ns, first_price)]
    for index in [row, *live]:
        now = rows[index]
        if index > row:
            if reason := fill_reason(now, side, price, behind, orders):
                yield Part(index, now.time, reason, price, now.size)
            if now.kind == Kind.ADD:
                behind.add(now.order_id)
            wanted = wanted_price(now.book, side, orders, day.tick)
            if orders.orders == "pegged" and now.moment and wanted not in (None, last_sent):
                in_flight.append((now.time + orders.latency_ns, wanted))
                last_sent = wanted
        next_time = rows[index + 1].time if index + 1 < len(rows) else math.inf
        while in_flight and in_flight[0][0] < next_time and in_flight[0][0] <= end_time:
            (arrival, price), behind = in_flight.pop(0), set()
            for shown_price, size in now.book[1 - side] if orders.latency_ns else []:
                if not better(side, shown_price, price):
                    yield Part(index, arrival, Reason.MARKETABLE, shown_price, size)


def probe(day, rows, orders, row, time, side):
    price = wanted_price(rows[row].book, side, orders, day.tick)
    if price is None:
        return None
    parts, left = [], orders.size
    for offer in offers(day, rows, orders, row, time, side, price):
        parts.append(offer._replace(size=min(left, offer.size)))
        left -= parts[-1].size
        if not left:
            break
    _, end_time, end_row = wait(day, rows, orders, row, time)
    end = Outcome.OPEN, Reason.NONE, end_time - time, end_row
    if parts and (orders.event == "first" or not left):
        last = parts[0 if orders.event == "first" else -1]
        end = Outcome.FILLED, last.reason, last.time - time, last.row
    got, taken = orders.size - left, sum(part.size for part in parts if part.reason == Reason.MARKETABLE)
    mean = sum(part.price * part.size for part in parts) / got if got else math.nan
    return Label(row, time, side, price, *end, got / orders.size, taken / orders.size, mean)


def probes(day, orders, instants):
    rows = plain_rows(day)
    placed = zip(instants.row.tolist(), instants.time.tolist(), strict=True)
    labels = (probe(day, rows, orders, row, time, side) for row, time in placed for side in (BUY, SELL))
    return [label for label in labels if label]


def tracked_order(day, rows, orders, row):
    add = rows[row]
    live, end_time, end_row = wait(day, rows, orders, row, add.time)
    left, executed, last_seen, ends = add.size, 0, row, []
    for index in range(row + 1, len(rows)):
        now = rows[index]
        if not left or (now.order_id == add.order_id and now.kind in (Kind.ADD, Kind.SEED)):
            break
        if now.order_id != add.order_id or now.kind not in (Kind.CANCEL, Kind.DELETE, Kind.EXECUTE):
            continue
        left, last_seen = 0 if now.kind == Kind.DELETE else max(left - now.size, 0), index
        if index in live and now.kind == Kind.EXECUTE:
            executed += now.size
            if orders.event == "first" or not left:
                ends.append((Outcome.FILLED, Reason.EXECUTED, now.time - add.time, index))
        elif index in live and not left:
            ends.append((Outcome.CANCELLED, Reason.NONE, now.time - add.time, index))
    for index in live if left and not day.whole_book else []:
        view = rows[index].book[add.side]
        if index > last_seen and len(view) == day.levels and better(add.side, view[-1][0], add.price):
            ends.append((Outcome.LOST, Reason.NONE, rows[index].time - add.time, index))
    ends.append((Outcome.OPEN, Reason.NONE, end_time - add.time, end_row))
    fill = executed / add.size, 0.0, add.price if executed else math.nan
    return Label(row, add.time, add.side, add.price, *ends[0], *fill)


def tracked(day, orders):
    rows = plain_rows(day)
    return [
        tracked_order(day, rows, orders, row)
        for row, now in enumerate(rows)
        if now.kind == Kind.ADD and not now.stop and day.hours[0] <= now.time < day.hours[1]
    ]


def moves(day, horizon):
    """The (row, change in ticks, end row) of each sample whose horizon the day resolves."""
    rows = plain_rows(day)
    mids = {
        row: (now.book[BUY][0][0] + now.book[SELL][0][0]) / 2 for row, now in enumerate(rows) if now.quoted
    }
    found = []
    for row in (row for row in mids if day.hours[0] <= rows[row].time < day.hours[1]):
        later = [other for other in mids if other > row]
        if horizon.unit == "time":
            due = rows[row].time + horizon.count
            end = max(other for other, now in enumerate(rows) if now.time <= due)
            ends = [end] if due <= day.close and end in mids else []
        elif horizon.unit == "moments":
            ends = later[horizon.count - 1 :]
        else:
            changes = [
                now for before, now in zip([row, *later], later, strict=False) if mids[now] != mids[before]
            ]
            ends = changes[horizon.count - 1 :]
        found += [(row, (mids[end] - mids[row]) / day.tick, end) for end in ends[:1]]
    return found
