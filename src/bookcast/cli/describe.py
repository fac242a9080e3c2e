"""`bookcast describe`."""

from typer import echo

from bookcast.cli.options import Data, Hours, Levels, OutFolder, Symbols, Tick, open_data


def describe(
    data: Data,
    out: OutFolder,
    symbols: Symbols = None,
    hours: Hours = None,
    tick: Tick = None,
    levels: Levels = None,
) -> None:
    """Report on data quality, the market and how orders fill."""
    from bookcast.report.description import summary
    from bookcast.studies.describe import describe

    echo(summary(describe(open_data(data, symbols, hours, tick, levels), out)))
    echo(f"report: {out / 'report.html'}")
