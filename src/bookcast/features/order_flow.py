"""Order flow at each level and side, summed since the window's previous step."""

import numpy as np

from bookcast.compiled import inlined
from bookcast.features.columns import by_level, record
from bookcast.features.state import DEPTH, Record, level_flow

LEVELS = DEPTH
GROUPS = (by_level("flow", LEVELS),)
VALUES = record(GROUPS)
STATE = np.dtype([("flow", np.float64, (2, LEVELS))], align=True)


@inlined
def on_moment(state: Record, market: Record, restart: bool, price: np.ndarray, size: np.ndarray) -> None:
    for side in range(2):
        for level in range(market.levels):
            earlier = 0.0 if restart else state.flow[side, level]
            state.flow[side, level] = earlier + level_flow(market, price, size, side, level)


@inlined
def read(state: Record, market: Record, out: Record) -> None:
    for side in range(2):
        for level in range(market.levels):
            out.flow[side, level] = state.flow[side, level]
