"""Features, classes and costs are in ticks, so a symbol's tick must be the same on all of its days.

It is inferred from each day alone, and one order at an odd price is enough to change it.
"""

from collections.abc import Mapping

from bookcast.datasets.survey import Survey
from bookcast.errors import BookcastError
from bookcast.market.day import Day
from bookcast.market.days import Source


def tick_sizes(surveys: Mapping[Source, Survey]) -> dict[str, float]:
    """The one tick size of each symbol, on the days that have samples."""
    first: dict[str, Source] = {}
    for source, day in surveys.items():
        if not day.samples:
            continue
        earlier = first.setdefault(source.symbol, source)
        if day.tick_size != surveys[earlier].tick_size:
            raise BookcastError(
                f"{source.origin}: the tick of {source.symbol} is {day.tick_size:g} on {source.date} and "
                f"{surveys[earlier].tick_size:g} on {earlier.date}; set one for all its days with --tick"
            )
    return {symbol: surveys[first[symbol]].tick_size for symbol in sorted(first)}


def check_tick(learnt: Mapping[str, float], place: Day | Source, tick_size: float) -> None:
    """A symbol that is new to the model may have any tick."""
    if tick_size != (known := learnt.get(place.symbol, tick_size)):
        raise BookcastError(
            f"{place.symbol} {place.date} has a tick of {tick_size:g}, and the model learnt it in ticks of "
            f"{known:g}; read it with --tick {known:g}, or fit the model again"
        )
