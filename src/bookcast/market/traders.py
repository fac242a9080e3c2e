"""The order flow of a simulated market.

*When* something happens comes from three self-exciting streams (a Hawkes process): market orders against
the bid, market orders against the ask, and quotes. *What* happens depends on the book, and on a fair value
that wanders unseen. Prices are in ticks, sizes in shares and times in seconds.
"""

from math import exp, log, tanh
from typing import NamedTuple

import numpy as np

from bookcast.compiled import inlined, kernel, wide
from bookcast.market.day import BUY, SELL, Kind, Messages
from bookcast.market.engine import Engine, apply, level_at, level_count, new_engine, slot_in_queue
from bookcast.market.orders import find

TICK = 100  # in price units
LOT = 100  # shares
DEPTH = 10  # a side never has fewer occupied levels
SPARE = 2  # levels kept beyond those, for sweeps to take
MAX_RESTING = 2048  # orders on a side
QUOTES = 2  # the third stream, after the market orders against `BUY` and against `SELL`
MEMORIES = 1e-5, 3e-4, 2e-2, 1.0, 100.0  # how long each part of a stream's excitement lasts
REVERSION = 2e-6  # of the fair value to the opening price, per event: keeps the longest day's price sane
OPENING = 0.12  # the share of a day's rows over which its wide opening spread fades

Offspring = tuple[float, float, float, float, float]  # the events that one event causes, by `MEMORIES`


class Market(NamedTuple):
    """How traders behave. Pressure, from -1 to 1, is how much a side is favoured: see `_pressure`."""

    price: float  # around which days open
    volatility: float  # of the fair value, per event
    impact: float  # of a market order on the fair value
    value_weight: float  # pressure per tick between the fair value and the mid
    imbalance_weight: float  # pressure per unit of imbalance between the best queues

    quote_rate: float  # a second, without excitement
    haste: float  # further quotes a second for each tick of room inside the spread
    trade_rate: float  # market orders a second on each side, without excitement or pressure
    quotes_per_quote: Offspring
    quotes_per_trade: Offspring
    trades_per_trade: Offspring  # on the same side
    trades_per_improvement: Offspring  # against an order placed inside the spread

    resting: float  # orders on a side at which adds and cancels are equally likely
    retreat: float  # how strongly pressure against a side turns its adds into cancels
    fleeting: float  # above 1, cancels favour young orders
    flight: float  # the odds that a cancel is from the best queue, per order in it
    partial: float  # the share of cancels that leave half of the order
    replaced: float  # the share of cancels that come with a new order

    improve: float  # the odds of placing inside the spread, per tick of room
    opening_caution: float  # how much lower those odds are at the open
    join: float  # the share of the other orders that join the best queue
    inside: float  # the mean distance from the touch, as a share of the room inside the spread
    behind: float  # the mean distance from the touch of an order placed behind it
    gap: float  # the mean distance between levels at the open
    reach: float  # orders that the touch has left further behind than this are withdrawn

    order_size: tuple[float, float]  # the median, and the deviation of the log
    trade_size: tuple[float, float]
    hidden: float  # the share of market orders that meet hidden liquidity first
    walk: float  # the chance that a market order goes on to the next price


STATE = np.dtype([("row", np.int64), ("wait", np.float64), ("value", np.float64), ("resting", np.int64, 2)])


class Floor(NamedTuple):
    """Everything that changes during a day."""

    engine: Engine
    messages: Messages
    wait: np.ndarray  # float64 (row): since the row before; 0 within a sweep or a replace
    by_age: np.ndarray  # int64 (side, rank): the ids of resting orders, oldest first
    excitement: np.ndarray  # float64 (stream, memory): events a second
    rates: np.ndarray  # float64 (stream): the same, in all
    state: np.ndarray  # one STATE: the next row and its wait, the fair value, and the orders on each side


def trade_day(market: Market, rows: int, random: np.random.Generator) -> tuple[Messages, np.ndarray]:
    """A day's messages from an empty book on, and the wait before each."""
    floor = Floor(
        engine=new_engine(2 * MAX_RESTING),
        messages=Messages(
            *(np.empty(rows, kind) for kind in (np.int8, np.int8, np.int64, np.int64, np.int64))
        ),
        wait=np.empty(rows),
        by_age=np.empty((2, MAX_RESTING), np.int64),
        excitement=np.zeros((QUOTES + 1, len(MEMORIES))),
        rates=np.zeros(QUOTES + 1),
        state=np.zeros(1, STATE),
    )
    _run(floor, market, round(market.price * random.lognormal(sigma=0.01)), random)
    return floor.messages, floor.wait


@kernel
def _run(floor: Floor, market: Market, opening_price: int, random: np.random.Generator) -> None:
    state = floor.state[0]
    state.value = opening_price
    _open(floor, market, opening_price, random)
    while state.row < len(floor.wait):
        pressure = _pressure(floor, market)
        stream = _next_stream(floor, market, pressure, random)
        if stream == QUOTES:
            _quote(floor, market, pressure, random)
        else:
            _sweep(floor, market, stream, random)
        state.value += market.volatility * random.standard_normal()
        state.value += REVERSION * (opening_price - state.value)


@inlined
def _open(floor: Floor, market: Market, opening_price: int, random: np.random.Generator) -> None:
    """Build both sides within one timestamp. Queues start short, so that a tiny day has rows left."""
    for side in (BUY, SELL):
        price = opening_price - _sign(side) * int(2 * market.gap - 1.5 + side)
        for _ in range(DEPTH + SPARE + 1):
            for _ in range(1 + int(market.resting) // 64):
                _add(floor, side, price, _size(market.order_size, random))
            price -= _sign(side) * _ticks(market.gap, random)


@inlined
def _pressure(floor: Floor, market: Market) -> float:
    """How much the bid is favoured over the ask: by a fair value above the mid, and by a longer queue."""
    bid, ask = level_at(floor.engine, BUY, 0), level_at(floor.engine, SELL, 0)
    cheapness = floor.state[0].value - (bid.price + ask.price) / (2 * TICK)
    imbalance = (bid.size - ask.size) / (bid.size + ask.size)
    return tanh(market.value_weight * cheapness + market.imbalance_weight * imbalance)


@inlined
def _next_stream(floor: Floor, market: Market, pressure: float, random: np.random.Generator) -> int:
    """Wait for the next event, by Ogata's thinning: rates only fall until it comes."""
    ceiling = _update_rates(floor, market, pressure)
    while True:
        wait = random.standard_exponential() / ceiling
        floor.state[0].wait += wait
        for memory in range(len(MEMORIES)):
            kept = exp(-wait / MEMORIES[memory]) if wait < 30 * MEMORIES[memory] else 0.0
            for stream in range(QUOTES + 1):
                floor.excitement[stream, memory] *= kept
        draw = ceiling * random.random()
        ceiling = _update_rates(floor, market, pressure)
        for stream in range(QUOTES + 1):
            draw -= floor.rates[stream]
            if draw < 0:
                return stream


@inlined
def _update_rates(floor: Floor, market: Market, pressure: float) -> float:
    rates = floor.rates
    rates[BUY], rates[SELL] = market.trade_rate * (1 - pressure), market.trade_rate * (1 + pressure)
    rates[QUOTES] = market.quote_rate + market.haste * _room(floor)
    for stream in range(QUOTES + 1):
        for memory in range(len(MEMORIES)):
            rates[stream] += floor.excitement[stream, memory]
    return rates[BUY] + rates[SELL] + rates[QUOTES]


@inlined
def _excite(floor: Floor, stream: int, offspring: Offspring) -> None:
    for memory in range(len(MEMORIES)):
        floor.excitement[stream, memory] += offspring[memory] / MEMORIES[memory]


@inlined
def _quote(floor: Floor, market: Market, pressure: float, random: np.random.Generator) -> None:
    side = BUY if random.random() < 0.5 else SELL
    favour, resting = _sign(side) * pressure, floor.state[0].resting[side]
    levels = level_count(floor.engine, side)
    touch, deepest = level_at(floor.engine, side, 0), level_at(floor.engine, side, levels - 1)
    _excite(floor, QUOTES, market.quotes_per_quote)
    if resting == MAX_RESTING:
        _cancel(floor, market, side, favour, random)
    elif levels <= DEPTH + SPARE:
        distance = 1 + int(random.random() * market.reach / 2)
        _add(floor, side, touch.price // TICK - _sign(side) * distance, _size(market.order_size, random))
    elif abs(touch.price - deepest.price) > market.reach * TICK:
        _remove(floor, Kind.DELETE.value, deepest.back, floor.engine.orders[deepest.back].size)
    elif _odds((resting / market.resting) ** 2 * exp(-market.retreat * favour), random):
        if _cancel(floor, market, side, favour, random) and random.random() < market.replaced:
            _place(floor, market, side, favour, random)
    else:
        _place(floor, market, side, favour, random)


@inlined
def _place(floor: Floor, market: Market, side: int, favour: float, random: np.random.Generator) -> None:
    room = _room(floor)
    caution = 1 + market.opening_caution * exp(-floor.state[0].row / (OPENING * len(floor.wait)))
    if _odds(market.improve * room * (1 + favour) / caution, random):
        better = min(_ticks(market.inside * room, random), room)
        _excite(floor, side, market.trades_per_improvement)
    elif random.random() < market.join:
        better = 0
    else:
        better = -_ticks(market.behind, random)
    touch = level_at(floor.engine, side, 0).price // TICK
    _add(floor, side, touch + _sign(side) * better, _size(market.order_size, random))


@inlined
def _cancel(floor: Floor, market: Market, side: int, favour: float, random: np.random.Generator) -> bool:
    """Returns whether the whole order went."""
    age = random.random() ** market.fleeting  # the share of the candidates that are younger
    queue, resting = level_at(floor.engine, side, 0).count, floor.state[0].resting[side]
    if _odds(market.flight * queue * exp(-market.retreat * favour), random):
        slot = slot_in_queue(floor.engine, side, 0, queue - 1 - int(age * queue))
    else:
        slot = find(floor.engine.ids, floor.by_age[side, resting - 1 - int(age * resting)])
    size = floor.engine.orders[slot].size
    whole = size == 1 or random.random() >= market.partial
    _remove(floor, Kind.DELETE.value if whole else Kind.CANCEL.value, slot, size if whole else size // 2)
    return whole


@inlined
def _sweep(floor: Floor, market: Market, side: int, random: np.random.Generator) -> None:
    """A market order against `side`."""
    engine, wanted = floor.engine, _size(market.trade_size, random)
    limit = level_at(engine, side, 0).price
    if random.random() < market.hidden:
        met = min(wanted, _size(market.trade_size, random))
        half_ticks = int(random.random() * (_room(floor) + 2))  # anywhere from the touch to the mid
        price = limit + _sign(side) * (half_ticks // 2 * TICK if _room(floor) else half_ticks * TICK // 2)
        _send(floor, Kind.HIDDEN.value, side, wide(0), price, met)  # a literal would compile the engine twice
        wanted -= met
    while wanted and level_count(engine, side) > DEPTH and floor.state[0].row < len(floor.wait):
        level = level_at(engine, side, 0)
        if level.price != limit and random.random() >= market.walk:
            break
        limit, met = level.price, min(wanted, engine.orders[level.front].size)
        _remove(floor, Kind.EXECUTE.value, level.front, met)
        wanted -= met
    floor.state[0].value -= _sign(side) * market.impact
    _excite(floor, side, market.trades_per_trade)
    _excite(floor, QUOTES, market.quotes_per_trade)


@inlined
def _add(floor: Floor, side: int, ticks: int, size: int) -> None:
    state = floor.state[0]
    order_id = state.row + 1
    floor.by_age[side, state.resting[side]] = order_id
    state.resting[side] += 1
    _send(floor, Kind.ADD.value, side, order_id, ticks * TICK, size)


@inlined
def _remove(floor: Floor, kind: int, slot: int, size: int) -> None:
    order, resting = floor.engine.orders[slot], floor.state[0].resting
    if size == order.size:
        resting[order.side] -= 1
        rank, moved = resting[order.side], floor.by_age[order.side, resting[order.side]]
        while moved != order.id:
            rank -= 1
            moved, floor.by_age[order.side, rank] = floor.by_age[order.side, rank], moved
    _send(floor, kind, order.side, order.id, order.price, size)


@inlined
def _send(floor: Floor, kind: int, side: int, order_id: int, price: int, size: int) -> None:
    apply(floor.engine, kind, side, order_id, price, size)
    state, messages = floor.state[0], floor.messages
    row = state.row
    if row < len(floor.wait):  # the day may end between the two halves of a replace
        messages.kind[row], messages.side[row], messages.order_id[row] = kind, side, order_id
        messages.price[row], messages.size[row], floor.wait[row] = price, size, state.wait
    state.row, state.wait = row + 1, 0.0


@inlined
def _room(floor: Floor) -> int:
    """The number of prices inside the spread."""
    return (level_at(floor.engine, SELL, 0).price - level_at(floor.engine, BUY, 0).price) // TICK - 1


@inlined
def _sign(side: int) -> int:
    return 1 if side == BUY else -1


@inlined
def _odds(odds: float, random: np.random.Generator) -> bool:
    return random.random() * (1 + odds) < odds


@inlined
def _ticks(mean: float, random: np.random.Generator) -> int:
    """A geometric distance of one tick or more."""
    return 1 if mean <= 1 else 1 + int(random.standard_exponential() / -log(1 - 1 / mean))


@inlined
def _size(lognormal: tuple[float, float], random: np.random.Generator) -> int:
    """Whole lots, or an odd lot if that would round to none."""
    median, deviation = lognormal
    shares = median * exp(deviation * random.standard_normal())
    return LOT * round(shares / LOT) or int(shares) + 1
