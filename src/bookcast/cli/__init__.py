"""The command line: a thin layer on the Python interface. Commands import their work when they run."""

import sys

import typer

from bookcast.errors import BookcastError

app = typer.Typer(
    help="Fill probabilities and price-move forecasts from limit order books.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    try:
        app(prog_name="bookcast")
    except BookcastError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {place}{error.strerror or error}")
