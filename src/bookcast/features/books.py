"""The ten-level book itself: as it is quoted, or in ticks and log sizes."""

import numpy as np

from bookcast.compiled import inlined
from bookcast.features.columns import by_level, record, squash
from bookcast.features.state import DEPTH, Record, level_price

LEVELS = DEPTH
GROUPS = (by_level("price", LEVELS, signed=True), by_level("size", LEVELS))
VALUES = record(GROUPS)
STATE = np.dtype([("origin", np.int64)], align=True)  # the day's first bid


@inlined
def read_raw(market: Record, out: Record) -> None:
    for side in range(2):
        for level in range(market.levels):
            out.price[side, level] = level_price(market, side, level) / market.price_scale
            out.size[side, level] = market.size[side, level] / market.size_scale


@inlined
def read_ticks(state: Record, market: Record, out: Record) -> None:
    """Prices count from the origin, which keeps them exact; a window then recentres them on its last mid."""
    for side in range(2):
        for level in range(market.levels):
            out.price[side, level] = (level_price(market, side, level) - state.origin) / market.tick
            out.size[side, level] = squash(market.size[side, level] / market.size_scale)
