"""The page and the printed summary of `bookcast backtest`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import polars as pl

from bookcast.analysis.replay import Backtest
from bookcast.report import backtest_figures as figures
from bookcast.report.cells import spell_estimate, spell_number
from bookcast.report.page import Page

SHOWN = 6  # symbols that get figures and a line in the summary
UNFOLDED = 24  # rows of a table
INTERVALS = "Brackets hold 95% intervals from resampling blocks of time."

# A heading that ends in this sign shows its interval.
RANGED = "±"
COSTS = {
    "symbol": "Symbol",
    "cross": "Always cross",
    "post": "Always post",
    "policy": "Policy",
    "saving_over_cross": "Saving over crossing±",
    "saving_over_post": "Saving over posting±",
    "posted": "Posted",
    "decisions": "Decisions",
    "blocks": "Blocks",
}
ACTIONS = {
    "symbol": "Symbol",
    "action": "The policy chose to",
    "decisions": "Decisions",
    "expected_filled": "Expected to fill",
    "filled": "Filled",
    "expected_saving": "Expected saving",
    "saving": "Realised saving±",
}
MARKOUTS = {
    "symbol": "Symbol",
    "by": "By",
    "group": "Group",
    "fills": "Fills",
    "distinct": "Distinct trades",
    "placed": "When placed",
}
RETURNS = {
    "symbol": "Symbol",
    "horizon": "Horizon",
    "confidence": "Least confidence",
    "trades": "Trades",
    "distinct": "Distinct exits",
    "blocks": "Blocks",
    "gross": "Gross (break-even cost)±",
    "spread": "Spread",
    "fees": "Fees",
    "net": "Net±",
}
FORMATS: dict[str, Callable[[Any], str]] = {
    "latency": figures.spell_delay,
    **dict.fromkeys(("posted", "expected_filled", "filled"), "{:.1%}".format),
    "confidence": "{:.2f}".format,
}


def backtest_page(found: Backtest) -> Page:
    symbols = _symbols(found)
    names = ", ".join(symbols) if len(symbols) <= 4 else f"{len(symbols):,} symbols"
    title = "Post or cross" if found.job == "fills" else "Trading on price forecasts"
    page = Page(f"{title}: {names}", found.notes, found.facts["Period"])
    for finding in _findings(found):
        page.finding(finding)
    page.facts({name: fact for name, fact in found.facts.items() if name != "Period"})
    if len(symbols) > SHOWN:
        page.note(f"Findings and figures show the first {SHOWN} symbols. Choose others with --symbols.")
    (_post_or_cross if found.job == "fills" else _round_trips)(page, found, symbols[:SHOWN])
    return page


def summary(found: Backtest) -> str:
    return "\n".join([*_findings(found), *(f"note: {note}" for note in found.notes)])


def _post_or_cross(page: Page, found: Backtest, symbols: list[str]) -> None:
    assert found.by_action is not None and found.markouts is not None
    page.section("Costs")
    page.text(
        "At each decision an order must be done by the deadline. It either crosses the spread at once, or "
        "joins the back of the queue and crosses what is left at the deadline. The policy takes whichever "
        "the model expects to be cheaper. Costs are in ticks a share against the mid at the decision, with "
        "fees; lower is better."
    )
    caption = f"Savings are paired, decision by decision. Posted is the policy's share of posts. {INTERVALS}"
    _table(page, "summary", found.summary, COSTS, caption)
    caption = (
        "What posting would have done where the policy chose each action. Its saving is over crossing, so a "
        "sound policy has it positive where it posts and negative where it crosses."
    )
    _table(page, "by-action", found.by_action, ACTIONS, caption)
    page.section("Latency")
    figures.costs_by_latency(page, found.by_latency, symbols)
    columns = {"symbol": "Symbol", "latency": "Latency"} | COSTS
    _table(page, "by-latency", found.by_latency, columns, "The same decisions at each latency.", folded=True)
    page.section("Markouts")
    if found.markouts.is_empty():
        page.text("No posted order filled by its deadline.")
        return
    page.text(
        "A markout is by how many ticks the price of a fill beats the mid some time later, before fees. "
        "Where it falls below what the order seemed to gain when placed, the fill came with a move against "
        "it. These are the fills of always posting; neighbouring orders often share one trade."
    )
    for symbol in symbols:
        figures.markouts(page, found.markouts.filter(symbol=symbol))
    after = {f"after_{span}": f"After {span}" for span in figures.markout_spans(found.markouts)}
    after[[*after][-1]] += RANGED
    _table(page, "markouts", found.markouts, MARKOUTS | after, f"Markouts in ticks. {INTERVALS}")


def _round_trips(page: Page, found: Backtest, symbols: list[str]) -> None:
    page.section("Returns")
    page.text(
        "At each decision a trade crosses the spread towards the expected move, and crosses back when the "
        "horizon ends. Both orders arrive one latency late. Confidence is the expected move as a share of a "
        "usual one: about the gap between the chances of up and down. Returns are in ticks a share for each "
        "round trip. The gross return is from mid to mid, so it is also the break-even cost: the most that "
        "the spread and fees together may take."
    )
    for symbol in symbols:
        figures.returns_by_confidence(page, found.summary.filter(symbol=symbol))
    caption = f"A threshold that is picked from this table needs a test on later data. {INTERVALS}"
    _table(page, "summary", found.summary, RETURNS, caption)
    page.section("Latency")
    for symbol in symbols:
        figures.returns_by_latency(page, found.by_latency.filter(symbol=symbol))
    columns = {"symbol": "Symbol", "horizon": "Horizon", "latency": "Latency"} | RETURNS
    _table(page, "by-latency", found.by_latency, columns, "The same trades at each latency.", folded=True)


def _findings(found: Backtest) -> Iterator[str]:
    rows = found.summary.filter(pl.col("symbol").is_in(_symbols(found)[:SHOWN]))
    if found.job == "fills":
        for row in rows.iter_rows(named=True):
            cross, post, policy = (spell_number(row[name]) for name in ("cross", "post", "policy"))
            yield (
                f"{row['symbol']}: the policy costs {policy} ticks a share, against {cross} for always "
                f"crossing and {post} for always posting. Its saving is "
                f"{_ranged(row, 'saving_over_cross')} over crossing and {_ranged(row, 'saving_over_post')} "
                "over posting."
            )
        return
    for row in rows.filter(confidence=0).iter_rows(named=True):
        yield (
            f"{row['symbol']}, horizon {row['horizon']}: acting on every forecast returns "
            f"{_ranged(row, 'net')} ticks a trade. It breaks even at a cost of {_ranged(row, 'gross')}, "
            f"and pays {spell_number(row['spread'] + row['fees'])}."
        )


def _symbols(found: Backtest) -> list[str]:
    return found.summary["symbol"].unique(maintain_order=True).to_list()


def _ranged(row: Mapping[str, Any], name: str) -> str:
    return spell_estimate(row[name], row[f"{name}_low"], row[f"{name}_high"])


def _table(
    page: Page,
    name: str,
    frame: pl.DataFrame,
    headings: Mapping[str, str],
    caption: str,
    folded: bool = False,
) -> None:
    def cell(row: Mapping[str, Any], column: str) -> Any:
        if headings[column].endswith(RANGED):
            return _ranged(row, column)
        return FORMATS.get(column, lambda value: value)(row[column])

    rows = [[cell(row, column) for column in headings] for row in frame.iter_rows(named=True)]
    names = [heading.removesuffix(RANGED) for heading in headings.values()]
    shown = pl.DataFrame(rows, names, orient="row", infer_schema_length=None)
    page.table(name, frame, caption, shown=shown, folded=folded or len(frame) > UNFOLDED)
