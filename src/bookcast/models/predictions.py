"""Tables of predictions, for every moment or for the user's own times and orders."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl
from torch import Tensor

from bookcast.datasets.own_orders import NO_DATA, OwnOrders
from bookcast.datasets.queries import Feed
from bookcast.datasets.questions import Questions, check_at, usual_questions
from bookcast.datasets.ticks import check_tick
from bookcast.errors import BookcastError
from bookcast.labels.daily import PREDICTING, daily_tables
from bookcast.labels.fills import named
from bookcast.market.day import SIDES, Day
from bookcast.market.days import Days
from bookcast.market.read import read
from bookcast.models.model import Model
from bookcast.progress import say, track

CLASH = "given_"  # goes before the name of a user's column that the predictions have too


class Forecast(NamedTuple):
    """A model, and what it is asked."""

    model: Model
    ask: Callable[[Tensor], Tensor]  # from the latent to the probabilities
    table: Callable[..., pl.DataFrame]  # from keys and those probabilities
    columns: Mapping[str, Any]  # the types of the answers in that table
    horizon: int | str | None = None  # of a move

    def answers(self, feed: Feed, questions: Questions) -> pl.DataFrame:
        queries = questions.queries
        if self.model.job == "moves":  # it has learned from moments only, so a forecast stands until the next
            queries = queries._replace(known_time=feed.day.time[queries.known_row])
        return self.table(questions.keys, self.model.answer(feed, queries, self.ask))

    def feed(self, day: Day) -> Feed:
        if len(day.sample_rows):
            check_tick(self.model.fitted.tick_sizes, day, day.tick_size)
        return Feed(self.model.recipe.target.view(day), self.model.recipe.inputs)

    def tables(self, data: Any, at: str, orders: Any) -> Iterator[pl.DataFrame]:
        days = read(data)
        return prediction_tables({symbol: [self] for symbol in days.symbols}, days, at, orders)


Forecasts = Mapping[str, Sequence[Forecast]]  # by symbol, one for each horizon


def prediction_tables(forecasts: Forecasts, days: Days, at: str, orders: Any) -> Iterator[pl.DataFrame]:
    check_at(at)
    if orders is None:
        tables = _at_usual_times(forecasts, days, at)
    elif at == "moments":
        tables = _for_own_orders(forecasts, days, orders)
    else:
        raise BookcastError("your own orders have their own times, so leave out `at`")
    if len({type(forecast.horizon) for each in forecasts.values() for forecast in each}) == 1:
        return tables
    return (table.cast({"horizon": pl.String}) for table in tables)  # such as 10 beside 2s


def _at_usual_times(forecasts: Forecasts, days: Days, at: str) -> Iterator[pl.DataFrame]:
    def tables(day: Day) -> Iterator[pl.DataFrame]:
        for forecast in forecasts[day.symbol]:
            feed = forecast.feed(day)
            for questions in usual_questions(feed.day, forecast.model.recipe.target, feed.inputs.levels, at):
                yield forecast.answers(feed, questions)

    if_empty = "has no quoted moment, or no order of the model's kind, within its hours"
    return daily_tables(days, tables, if_empty, PREDICTING)


def _for_own_orders(forecasts: Forecasts, days: Days, orders: Any) -> Iterator[pl.DataFrame]:
    first = next(iter(forecasts.values()))[0]
    own = OwnOrders(orders, days, first.model.job)
    asked = _asked(own, forecasts)
    terms = {"price": pl.Float64, "size": pl.Float64} if "price" in asked else {}
    schema = {"number": asked.schema["number"], "date": pl.Date, "row": pl.Int64, **terms, **first.columns}
    answers, sources = [pl.DataFrame(schema=schema | {"choice": pl.Int32})], list(own.sources())
    for source in track(sources, PREDICTING.title, len(sources)):
        for choice, table in _answers(own, asked, forecasts[source.symbol], source.load()):
            answers.append(table.select(*schema, choice=choice))
    answered = pl.concat(answers).unique(["number", "choice"], keep="first")  # days may overlap in time
    table = asked.join(answered, ["number", "choice"], "left", suffix="_used", maintain_order="left")
    _count_aloud(own, table)
    yield _laid_out(own, table, list(terms), list(first.columns))


def _asked(own: OwnOrders, forecasts: Forecasts) -> pl.DataFrame:
    """A row for each order and each `choice` among its symbol's models.

    Orders that come with a `horizon` of the models', as earlier predictions do, are asked only at that one.
    """
    rows = [(symbol, *pair) for symbol, each in forecasts.items() for pair in enumerate(each)]
    symbols, choices, chosen = zip(*rows, strict=True)
    horizons = pl.Series([forecast.horizon for forecast in chosen], strict=False)
    models = pl.DataFrame({"symbol": symbols, "choice": pl.Series(choices, dtype=pl.Int32)})
    if not horizons.has_nulls():
        models = models.with_columns(
            horizon=horizons.cast(pl.Int32) if horizons.dtype.is_integer() else horizons
        )
    asked = own.rows.drop("row").join(models, "symbol", maintain_order="left_right")
    for column in own.table.extras:
        if (
            column.name == "horizon"
            and "horizon" in asked
            and (column.dtype.is_integer() or column.dtype == pl.String)
        ):
            same = asked.filter(
                column.cast(pl.String).gather(asked["given"]) == asked["horizon"].cast(pl.String)
            )
            asked = same if len(same) == len(own.rows) else asked
    return asked


def _answers(
    own: OwnOrders, asked: pl.DataFrame, forecasts: Sequence[Forecast], day: Day
) -> Iterator[tuple[int, pl.DataFrame]]:
    today = own.within(day)
    for choice, forecast in enumerate(forecasts):
        orders = today.join(asked.filter(choice=choice), "number", how="semi")
        if len(orders):
            feed = forecast.feed(day)
            questions = own.questions(feed.day, forecast.model.recipe.target, feed.inputs.levels, orders)
            if len(questions.keys):
                yield choice, forecast.answers(feed, questions)


def _count_aloud(own: OwnOrders, table: pl.DataFrame) -> None:
    if missing := table["row"].null_count():
        causes = own.unscored + Counter({NO_DATA: missing - own.unscored.total()})
        listed = "; ".join(f"{count:,} {cause}" for cause, count in causes.items())
        say(f"{own.table.origin}: {missing:,} of {len(table):,} predictions are null: {listed}")


def _laid_out(own: OwnOrders, table: pl.DataFrame, terms: list[str], answers: list[str]) -> pl.DataFrame:
    """The keys, the order, the answers, and then the user's other columns."""
    given, zones = table["given"], own.zones
    shown = zones[min(zones)]  # one column has one zone
    time = pl.coalesce(
        pl.when(pl.col("symbol").is_in([symbol for symbol in zones if zones[symbol] == zone])).then(
            own.table.instants(zone).dt.convert_time_zone(shown).gather(given)
        )
        for zone in set(zones.values())
    )
    table = table.with_columns(*(pl.coalesce(name, f"{name}_used") for name in terms), time=time)
    order = [named(SIDES, table["side"]).alias("side"), *terms] if terms else ["horizon"]
    date = pl.coalesce("date", pl.col("time").dt.date())
    table = table.select("symbol", date, "time", "row", *order, *answers)
    taken = {*table.columns, *(column.name for column in own.table.extras)}
    for column in own.table.extras:
        name = column.name
        while name in table or (name != column.name and name in taken):
            name = CLASH + name
        table = table.with_columns(column.gather(given).alias(name))
    return table
