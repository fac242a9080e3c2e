"""The command line: a thin layer on the Python interface. Commands import their work when they run."""

import atexit
import gc
import sys

import typer

from bookcast.cli import label, train
from bookcast.cli.backtest import backtest
from bookcast.cli.cache import cache
from bookcast.cli.describe import describe
from bookcast.cli.explain import explain
from bookcast.cli.export import export
from bookcast.cli.ingest import ingest
from bookcast.cli.predict import predict
from bookcast.cli.simulate import simulate
from bookcast.errors import BookcastError
from bookcast.market.tally import tallying

app = typer.Typer(
    help="Fill probabilities and price-move forecasts from limit order books.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(train.demo)
app.command()(simulate)
app.command()(ingest)
app.command()(describe)
app.add_typer(label.app, name="label")
app.add_typer(train.app, name="train")
app.command()(train.run)
app.command()(predict)
app.command()(explain)
app.command()(backtest)
app.command()(export)
app.command()(cache)


def main() -> None:
    atexit.register(gc.freeze)  # collecting the libraries' objects on the way out takes a third of a second
    try:
        with tallying() as tally:
            app(prog_name="bookcast")
    except SystemExit as stop:
        if tally and not stop.code:
            print(tally, file=sys.stderr)
        raise
    except BookcastError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {place}{error.strerror or error}")
