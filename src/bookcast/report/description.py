"""The page and the printed summary of `bookcast describe`."""

import polars as pl

from bookcast.analysis.activity import LARGE_TICK
from bookcast.analysis.description import Description
from bookcast.analysis.waits import ALL, INSIDE, PEGGED, PROBE_TIMES, TOUCH, WITHIN
from bookcast.report.cells import spell_number
from bookcast.report.description_figures import draw_symbol
from bookcast.report.page import Page

DRAWN = 9  # symbols that get figures and a line in the summary
UNFOLDED = 42  # rows of a table

QUALITY = {
    "symbol": "Symbol",
    "date": "Date",
    "rows": "Rows",
    "levels": "Levels",
    "tick": "Tick",
    "samples": "Samples",
    "lost": "Lost orders",
    "unknown_ids": "Unknown ids",
    "halts": "Halts",
    "crossed": "Crossed",
    "longest_silence": "Longest silence (s)",
}
MARKET = {
    "symbol": "Symbol",
    "spread": "Spread (ticks)",
    "one_tick": "One tick (%)",
    "large_tick": "Large-tick",
    "ask_size": "Best ask size",
    "bid_size": "Best bid size",
    "mid": "Mid",
    "trades_per_minute": "Trades / min",
    "executions_per_minute": "Executions / min",
    "hidden_share": "Hidden volume (%)",
}
FILLS = {
    "symbol": "Symbol",
    "group": "Group",
    "orders": "Orders",
    "filled": "Filled (%)",
    "cancelled": "Cancelled (%)",
    "lost": "Lost (%)",
    "fill_time": "Mean fill time (s)",
    **{f"incidence_{seconds}s": f"In {seconds} s (%)" for seconds in WITHIN},
    f"kaplan_meier_{WITHIN[-1]}s": f"KM, {WITHIN[-1]} s (%)",
}
BY_DEPTH = {
    "filled": ("fill-probability", "The share of orders with an execution."),
    "fill_time": ("fill-time", "The mean time to the first execution, in seconds, of orders that had one."),
    "orders": ("inside-activity", "The number of orders added."),
}


def description_page(found: Description) -> Page:
    dates = found.quality["date"].sort()
    period = str(dates[0]) if dates[0] == dates[-1] else f"{dates[0]} to {dates[-1]}"
    symbols = _busiest(found)
    title = ", ".join(symbols) if len(found.market) <= 4 else f"{len(found.market):,} symbols"
    page = Page(f"Market and fill statistics: {title}", found.notes, period)
    _market(page, found.market)
    if found.fills is not None:
        _fills(page, found.fills)
    _quality(page, found.quality)
    if len(symbols) < len(found.market):
        page.note(f"Figures show the {DRAWN} symbols with the most rows. Choose others with --symbols.")
    for symbol in symbols:
        draw_symbol(page, found, symbol)
    return page


def summary(found: Description) -> str:
    lines = [_symbol_line(found, symbol) for symbol in _busiest(found)]
    if len(found.market) > DRAWN:
        lines.append(f"and {len(found.market) - DRAWN:,} more")
    return "\n".join([*lines, *found.notes])


def _busiest(found: Description) -> list[str]:
    rows = found.quality.group_by("symbol").agg(pl.sum("rows"))
    return sorted(rows.sort("rows", "symbol", descending=[True, False])["symbol"][:DRAWN])


def _symbol_line(found: Description, symbol: str) -> str:
    market = found.market.filter(symbol=symbol).row(0, named=True)
    if market["spread"] is None:
        return f"{symbol}: never quoted within the hours"
    kind = "large-tick" if market["large_tick"] else "small-tick"
    facts = [f"{kind}, mean spread {market['spread']:.2f} ticks"]
    if market["trades_per_minute"] is not None:
        facts.append(f"{spell_number(market['trades_per_minute'], 1)} trades a minute")
    if found.fills is not None:
        shown = found.fills.filter(pl.col("group").is_in([ALL, PEGGED]), symbol=symbol)
        rates = [
            f"{rate:.1%} of {group}" for group, rate in shown["group", f"incidence_{WITHIN[-1]}s"].rows()
        ]
        facts += [f"{' and '.join(rates)} fill within {WITHIN[-1]} s"] if rates else []
    return f"{symbol}: {'; '.join(facts)}"


def _table(page: Page, name: str, frame: pl.DataFrame, headers: dict[str, str], caption: str) -> None:
    shown = frame.select(
        (pl.col(column) * 100 if header.endswith("(%)") else pl.col(column)).alias(header)
        for column, header in headers.items()
    )
    if "Tick" in shown:  # rounding would hide a fine one
        shown = shown.with_columns(
            Tick=pl.Series(f"{tick:.10f}".rstrip("0").rstrip(".") for tick in shown["Tick"])
        )
    page.table(name, frame, caption, shown=shown, digits=2, folded=len(frame) > UNFOLDED)


def _market(page: Page, market: pl.DataFrame) -> None:
    page.section("The market")
    caption = (
        "Means over the time that the book was quoted, with sizes in shares or contracts. A market is "
        f"large-tick if its mean spread is under {LARGE_TICK} ticks. "
        "A trade is all the executions of one event."
    )
    _table(page, "market", market, MARKET, caption)


def _fills(page: Page, fills: pl.DataFrame) -> None:
    page.section("Fills")
    caption = (
        "Real orders by where they were placed, followed to their first execution, and one-share probes that "
        f"join the best queue at {PROBE_TIMES:,} random clock times a day. "
        "“In” is the cumulative incidence: the share that fills in that time. "
        "Kaplan-Meier (KM) treats cancels as censoring, which overstates it."
    )
    _table(page, "fills", fills, FILLS, caption)
    depths = [TOUCH, *INSIDE]
    page.subsection("Real orders at the touch and inside the spread")
    for column, (name, caption) in BY_DEPTH.items():
        wide = fills.group_by("symbol", maintain_order=True).agg(
            pl.col(column).filter(pl.col("group") == depth).first().alias(depth) for depth in depths
        )
        wide = wide.fill_null(0) if column == "orders" else wide
        shown = wide.rename({"symbol": "Symbol", TOUCH: "At the touch"})
        page.table(name, wide, caption, shown=shown, folded=len(wide) > UNFOLDED)


def _quality(page: Page, quality: pl.DataFrame) -> None:
    page.section("Data quality")
    caption = (
        "Samples are the moments of open trading within the hours that have a bid below an ask. "
        "A lost order left the levels shown and was not seen again. An unknown id belongs to an order whose "
        "add is not in the data. Both are normal in a file of limited depth."
    )
    _table(page, "quality", quality, QUALITY, caption)
    odd = quality.filter(pl.col("other") != "").select("symbol", "date", "other")
    if len(odd):
        headers = {"symbol": "Symbol", "date": "Date", "other": "Counts"}
        _table(page, "oddities", odd, headers, "What else the reader skipped or found odd.")
