"""The rows of a table of order events, as messages."""

from typing import NamedTuple

import numpy as np
import polars as pl

from bookcast.market.assemble import Place
from bookcast.market.day import BUY, OTHER_CROSS, SELL, Kind, Messages
from bookcast.market.modifies import NO_SIDE, FeedKind, resolve
from bookcast.market.readers.numerals import refuse_values, scale_of, scaled, whole_numbers

HALT, RESUME = -1, -2  # both become `Kind.STATUS`
ACTIONS = {
    Kind.ADD.value: ("add", "new", "insert", "submit"),
    Kind.CANCEL.value: ("cancel", "cancelled", "canceled", "reduce"),
    Kind.DELETE.value: ("delete", "remove"),
    FeedKind.MODIFY.value: ("modify", "amend"),
    Kind.EXECUTE.value: ("execute", "execution", "fill", "trade"),
    Kind.HIDDEN.value: ("hidden",),
    Kind.AUCTION.value: ("auction",),
    Kind.SEED.value: ("snapshot", "seed"),
    Kind.CLEAR.value: ("clear",),
    HALT: ("halt",),
    RESUME: ("resume",),
}
SIDES = {BUY: ("buy", "bid", "b", "1", "+1", "1.0"), SELL: ("sell", "ask", "s", "a", "offer", "-1", "-1.0")}
ADDS = [Kind.ADD.value, Kind.SEED.value]
REMOVALS = [Kind.CANCEL.value, Kind.DELETE.value, Kind.EXECUTE.value]
OF_AN_ORDER = [*ADDS, *REMOVALS, FeedKind.MODIFY.value]
PRICED = [*ADDS, FeedKind.MODIFY.value, Kind.HIDDEN.value]
FLOAT_ID = r"^-?\d+\.0+$|^-?\d(\.\d+)?[eE]\+\d+$"  # what a whole number becomes in a column of floats


class Events(NamedTuple):
    messages: Messages
    source: np.ndarray  # the table's row behind each message
    trading: np.ndarray
    price_scale: int
    size_scale: int
    counts: dict[str, int]


def typed(block: pl.DataFrame, place: Place) -> pl.DataFrame:
    """Words as codes, checked against what each action needs. Prices and sizes are numbers already."""
    action = word_codes(block["action"], ACTIONS, pl.repeat(True, len(block), eager=True), place)
    of_an_order = action.is_in(OF_AN_ORDER)
    side = word_codes(
        block["side"], SIDES, action.is_in(ADDS) | of_an_order & block["side"].is_not_null(), place
    )
    needs = {"order_id": OF_AN_ORDER, "price": PRICED, "size": [*PRICED, Kind.EXECUTE.value]}
    for name, actions in needs.items():
        refuse_values(block[name], action.is_in(actions) & block[name].is_null(), place, "is missing")
    refuse_values(block["size"], block["size"] < 0, place, "is negative")
    whole_order = (action == Kind.CANCEL.value) & (block["size"].fill_null(0) == 0)
    return block.with_columns(
        action=action.set(whole_order, Kind.DELETE.value),
        order_id=_id_text(block["order_id"].cast(pl.String).set(~of_an_order, None), place),
        side=pl.when(of_an_order & block["price"].is_not_null()).then(side).fill_null(NO_SIDE),
    )


def events_of(rows: pl.DataFrame, place: Place) -> Events:
    """From the `typed` rows of one day."""
    action = rows["action"].to_numpy()
    kind = np.where(action < 0, np.int8(Kind.STATUS), action)
    order_id = np.where(kind == Kind.AUCTION, OTHER_CROSS, _id_numbers(rows["order_id"]))
    price_scale, size_scale = scale_of([rows["price"]], place), scale_of([rows["size"]], place)
    price, size = scaled(rows["price"], price_scale), scaled(rows["size"], size_scale)
    messages, source, counts = resolve(
        Messages(kind, rows["side"].to_numpy(writable=True), order_id, price, size)
    )
    trading = rows["action"].replace_strict({HALT: False, RESUME: True}, default=None).forward_fill()
    return Events(
        messages, source, trading.fill_null(True).to_numpy()[source], price_scale, size_scale, counts
    )


def older_orders(rows: pl.DataFrame) -> pl.Series:
    """The ids of orders that must have been placed before these rows, unless those start with a snapshot."""
    if rows["action"][0] in (Kind.CLEAR, Kind.SEED):
        return rows["order_id"].clear()
    is_first = pl.col("order_id").is_first_distinct()
    return rows.filter(is_first & ~pl.col("action").is_in(ADDS))["order_id"].drop_nulls()


def left_resting(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """The orders in the book after the last row, as snapshot rows in the order of their priority."""
    kind, size = pl.col("kind"), pl.col("size")
    is_add, cleared = kind.is_in(ADDS), (kind == Kind.CLEAR.value).cum_sum()
    life = is_add.cum_sum().over("order_id")  # an id that is added again starts a new one
    orders = (
        pl.LazyFrame({**events.messages._asdict(), "source": events.source})
        .filter((cleared == cleared.max()) & kind.is_in(ADDS + REMOVALS))
        .with_columns(life=life, size=pl.when(is_add).then(size).otherwise(-size))
        .filter(pl.col("life") == pl.col("life").max().over("order_id"))
        .group_by("order_id")
        .agg(pl.col("source", "side").first(), size.sum())
        .filter(size > 0)
        .sort("source")
        .collect()
    )
    return rows[orders["source"]].with_columns(
        action=pl.lit(Kind.SEED.value, pl.Int8), side=orders["side"], size=orders["size"] / events.size_scale
    )


def word_codes(
    column: pl.Series, words: dict[int, tuple[str, ...]], needed: pl.Series, place: Place
) -> pl.Series:
    meaning = {word: code for code, spellings in words.items() for word in spellings}
    text = column.cast(pl.String).str.to_lowercase()
    codes = text.replace_strict(meaning, default=None, return_dtype=pl.Int8)
    choices = ", ".join(spellings[0] for spellings in words.values())
    refuse_values(column, needed & codes.is_null(), place, f"is not one of {choices}")
    return codes


def _id_text(text: pl.Series, place: Place) -> pl.Series:
    floats = text.str.contains(FLOAT_ID).fill_null(False)
    if not floats.any():
        return text
    numbers = whole_numbers(text.set(~floats, "0"), place, identifiers=True)
    return numbers.cast(pl.String).zip_with(floats, text)


def _id_numbers(text: pl.Series) -> np.ndarray:
    """Whole numbers stay as they are. Any other ids are numbered."""
    numbers = text.cast(pl.Int64, strict=False)
    if not numbers.cast(pl.String).equals(text):
        numbers = text.rank("dense").cast(pl.Int64)
    return numbers.fill_null(0).to_numpy()
