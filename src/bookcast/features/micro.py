"""The default features: stationary, and the same for a buy and a sell once mirrored."""

import numpy as np

from bookcast.compiled import inlined
from bookcast.features.columns import Group, by_level, record, squash
from bookcast.features.state import Record, imbalance, level_flow, mid
from bookcast.labels.placement import direction
from bookcast.market.day import BUY, SELL, Kind
from bookcast.units import nanoseconds

LEVELS = 5
SCALES = ("1ms", "30ms", "1s", "30s", "300s")  # a decayed sum forgets by 1/e in this time
SPANS = ("2", "10", "100")  # the same, counted in changes of the mid
RATES = tuple(1 / nanoseconds(scale) for scale in SCALES)
KEEPS = tuple(float(np.exp(-1 / int(span))) for span in SPANS)
FORGOTTEN = 20  # lifetimes, after which a float32 shows nothing of a sum
YOUNGEST = 0.05  # the least share of a lifetime that a sum is taken to cover
LONG_AGO = nanoseconds("1h")

# What is summed with decay, for each side
ADDS, CANCELS, DEEP_ADDS, DEEP_CANCELS, TRADES, HIDDEN, VOLUME, IMPROVEMENT, TRAVEL = range(9)
SUMS = TRAVEL + 1
# What the time of the last one is kept for, for each side
VISIBLE_TRADE, HIDDEN_TRADE, QUOTE = range(3)


def _decayed(name: str, **traits: bool | int | tuple[str, ...]) -> Group:
    return Group(name, SCALES, clock=True)._replace(**traits)  # type: ignore[arg-type]


GROUPS = (
    Group("spread", past=True),
    Group("imbalance", ("1", "3", "5"), signed=True, levels=(1, 3, 5), past=("1",)),
    by_level("size", LEVELS, past=("1",)),
    by_level("gap", LEVELS, first=2),
    Group("odd_lot", sided=True),
    Group("step", sided=True, past=True),
    Group("flow", sided=True, past=True),
    Group("last_change", sided=True),
    Group("mid_trend", SPANS, signed=True),
    Group("spread_trend", SPANS),
    Group("jump", SPANS),
    Group("net_flow", SPANS, signed=True),
    Group("net_trades", SPANS, signed=True, messages=True),
    Group("idle", clock=True, past=True),
    Group("pause", clock=True, past=True),
    Group("quote_age", sided=True, clock=True),
    Group("trade_age", ("visible", "hidden"), sided=True, messages=True, clock=True, past=True),
    Group("trade_distance", ("visible", "hidden"), sided=True, messages=True),
    _decayed("adds", sided=True, messages=True),
    _decayed("cancels", sided=True, messages=True),
    _decayed("deep_adds", sided=True, messages=True, levels=2),
    _decayed("deep_cancels", sided=True, messages=True, levels=2),
    _decayed("trades", sided=True, messages=True),
    _decayed("hidden", sided=True, messages=True),
    _decayed("volume", sided=True, messages=True),
    _decayed("drift", signed=True),
    _decayed("travel"),
)
VALUES = record(GROUPS)
STATE = np.dtype(
    [
        ("start", np.int64),  # of the first quoted moment
        ("time", np.int64),  # of the last event in view; the sums are decayed up to here
        ("pause", np.int64),  # between the last two times with an event in view
        ("last", np.int64, (2, QUOTE + 1)),
        ("trade_price", np.int64, (2, HIDDEN_TRADE + 1)),
        ("sums", np.float64, (len(SCALES), 2, SUMS)),
        ("step", np.float64, (2,)),  # ticks by which each quote improved at the last moment
        ("flow", np.float64, (2,)),
        ("last_change", np.float64, (2,)),
        ("trend", np.float64, (2, len(SPANS))),
        ("jump", np.float64, (len(SPANS),)),
        ("net_flow", np.float64, (len(SPANS),)),
        ("net_trades", np.float64, (len(SPANS),)),
    ],
    align=True,
)


@inlined
def on_message(state: Record, market: Record, time: int, kind: int, side: int, price: int, size: int) -> None:
    """Messages beyond the levels in use are ignored, so that a deeper feed gives the same features."""
    if kind == Kind.EXECUTE:
        _trade(state, time, VISIBLE_TRADE, side, price, size / market.size_scale, 1.0)
    elif kind == Kind.HIDDEN:
        # Its side field means nothing. Below the mid a buyer was resting; at the mid, either may have been.
        share = 0.5 if price == mid(market) else 1.0
        for resting in (BUY, SELL):
            if direction(resting) * (mid(market) - price) >= 0:
                _trade(state, time, HIDDEN_TRADE, resting, price, size / market.size_scale, share)
    elif kind == Kind.ADD or kind == Kind.CANCEL or kind == Kind.DELETE:
        sign, edge = direction(side), market.levels - 1
        if sign * (price - market.price[side, 0]) >= 0:
            _add(state, time, side, ADDS if kind == Kind.ADD else CANCELS, 1.0)
        elif market.size[side, edge] == 0 or sign * (price - market.price[side, edge]) >= 0:
            _add(state, time, side, DEEP_ADDS if kind == Kind.ADD else DEEP_CANCELS, 1.0)


@inlined
def on_moment(state: Record, market: Record, time: int, price: np.ndarray, size: np.ndarray) -> None:
    for side in (BUY, SELL):
        ticks = direction(side) * (price[side, 0] - market.price[side, 0]) / market.tick
        state.step[side] = ticks
        state.flow[side] = level_flow(market, price, size, side, 0)
        if ticks != 0 or state.flow[side] != 0:
            _advance(state, time)
        if ticks != 0:
            state.last[side, QUOTE] = time
            state.last_change[side] = ticks
            _add(state, time, side, IMPROVEMENT, ticks)
            _add(state, time, side, TRAVEL, abs(ticks))
    move = (state.step[BUY] - state.step[SELL]) / 2
    for span in range(len(KEEPS)):
        keep = KEEPS[span] if move != 0 else 1.0
        for side in (BUY, SELL):
            state.trend[side, span] = keep * state.trend[side, span] + state.step[side]
        state.jump[span] = keep * state.jump[span] + (1 - keep) * abs(move)
        state.net_flow[span] = keep * state.net_flow[span] + state.flow[BUY] - state.flow[SELL]
        state.net_trades[span] *= keep


@inlined
def read(state: Record, market: Record, now: int, values: np.ndarray) -> None:
    _read_plain(state, market, now, values.view(VALUES)[0])
    for slot in range(len(values)):  # in a pass of its own, which the compiler vectorises
        values[slot] = squash(values[slot])


@inlined
def _read_plain(state: Record, market: Record, now: int, out: Record) -> None:
    out.spread = (market.price[SELL, 0] - market.price[BUY, 0]) / market.tick
    for index in range(len(out.imbalance)):
        out.imbalance[index] = imbalance(market, 2 * index + 1)
    out.idle = _age(now - state.time)
    out.pause = _age(state.pause)
    for side in range(2):
        _read_side(state, market, now, side, out)
    for span in range(len(KEEPS)):
        bid, ask = state.trend[BUY, span], state.trend[SELL, span]
        out.mid_trend[span] = (bid - ask) / 2
        out.spread_trend[span] = -bid - ask
        out.jump[span] = state.jump[span]
        out.net_flow[span] = state.net_flow[span] * 0.01
        out.net_trades[span] = state.net_trades[span]
    for scale in range(len(RATES)):
        # A young sum has had little time to fill, and would make the busy open look quiet.
        filled = max(1 - _kept(now - state.start, scale), YOUNGEST)
        _read_sums(state, scale, _kept(now - state.time, scale) / filled, out)


@inlined
def _read_side(state: Record, market: Record, now: int, side: int, out: Record) -> None:
    sign = direction(side)
    for level in range(market.levels):
        out.size[side, level] = market.size[side, level] / market.size_scale
        if level:
            gap = sign * (market.price[side, level - 1] - market.price[side, level]) / market.tick
            out.gap[side, level - 1] = gap if market.size[side, level] else 0.0
    out.odd_lot[side] = market.size[side, 0] % np.int64(100 * market.size_scale) != 0
    out.step[side] = state.step[side]
    out.flow[side] = state.flow[side]
    out.last_change[side] = state.last_change[side]
    out.quote_age[side] = _age(now - state.last[side, QUOTE])
    for trade in (VISIBLE_TRADE, HIDDEN_TRADE):
        out.trade_age[side, trade] = _age(now - state.last[side, trade])
        inside = sign * (state.trade_price[side, trade] - market.price[side, 0]) / market.tick
        out.trade_distance[side, trade] = inside if state.last[side, trade] else 0.0


@inlined
def _read_sums(state: Record, scale: int, kept: float, out: Record) -> None:
    sums = state.sums
    for side in range(2):
        out.adds[side, scale] = kept * sums[scale, side, ADDS]
        out.cancels[side, scale] = kept * sums[scale, side, CANCELS]
        out.deep_adds[side, scale] = kept * sums[scale, side, DEEP_ADDS]
        out.deep_cancels[side, scale] = kept * sums[scale, side, DEEP_CANCELS]
        out.trades[side, scale] = kept * sums[scale, side, TRADES]
        out.hidden[side, scale] = kept * sums[scale, side, HIDDEN]
        out.volume[side, scale] = kept * sums[scale, side, VOLUME]
    out.drift[scale] = kept * (sums[scale, BUY, IMPROVEMENT] - sums[scale, SELL, IMPROVEMENT]) / 2
    out.travel[scale] = kept * (sums[scale, BUY, TRAVEL] + sums[scale, SELL, TRAVEL])


@inlined
def _trade(state: Record, time: int, trade: int, side: int, price: int, shares: float, weight: float) -> None:
    if state.last[side, trade] != time:  # a sweep counts once
        _add(state, time, side, TRADES if trade == VISIBLE_TRADE else HIDDEN, weight)
        for span in range(len(KEEPS)):
            state.net_trades[span] -= direction(side) * weight
    _add(state, time, side, VOLUME, shares * weight / 100)
    state.last[side, trade] = time
    state.trade_price[side, trade] = price


@inlined
def _add(state: Record, time: int, side: int, what: int, amount: float) -> None:
    _advance(state, time)
    for scale in range(len(RATES)):
        state.sums[scale, side, what] += amount


@inlined
def _advance(state: Record, time: int) -> None:
    if time > state.time:
        state.pause, state.time = time - state.time, time
        for scale in range(len(RATES)):
            kept = _kept(state.pause, scale)
            for side in range(2):
                for what in range(SUMS):
                    # The tiny floor keeps sums out of the subnormal range, where arithmetic is slow.
                    state.sums[scale, side, what] = kept * state.sums[scale, side, what] + 1e-30


@inlined
def _kept(elapsed: int, scale: int) -> float:
    lifetimes = elapsed * RATES[scale]
    return 1.0 if elapsed == 0 else np.exp(-lifetimes) if lifetimes < FORGOTTEN else 0.0


@inlined
def _age(elapsed: int) -> float:
    return min(elapsed, LONG_AGO) * 1e-5  # in units of 100 microseconds
