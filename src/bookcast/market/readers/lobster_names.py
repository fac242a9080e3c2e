"""What the names of LOBSTER's files say, and which files belong together."""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from bookcast.errors import BookcastError
from bookcast.market.inputs import File

NAME = re.compile(
    r"(?P<before>(?P<symbol>.+)_(?P<date>\d{4}-\d\d-\d\d)(_(?P<window>\d+_\d+))?_)(?P<part>message|orderbook)"
    r"(?P<after>(_(?P<depth>\d{1,9}))?(_\d+)?)\.(csv|CSV)"
)
ANY_HOUR = "0_172800000"  # the window that `ingest` gives markets other than New York's, whose clock is UTC


class Pair(NamedTuple):
    """One of the two files may be absent."""

    symbol: str
    date: dt.date
    us_equity: bool
    depth: int | None  # 0 stands for every level
    messages: File | None
    book: File | None

    @property
    def files(self) -> list[File]:
        return [file for file in (self.messages, self.book) if file]


def unfinished_mark(folder: Path, stem: str) -> Path:
    """A file that exists while `ingest` is putting this day's pair in place."""
    return folder / f".unfinished-{stem}"


def pairs(files: Sequence[File]) -> Iterator[Pair]:
    """A file's partner is the one beside it or, failing that, one of the right name among `files`."""
    by_name = defaultdict(list)
    for file in files:
        by_name[file.name.rpartition(".")[0]].append(file)
    for namesakes in by_name.values():
        match = NAME.fullmatch(namesakes[0].name)
        assert match
        is_book = match["part"] == "orderbook"
        partner_name = f"{match['before']}{'message' if is_book else 'orderbook'}{match['after']}"
        for file in namesakes:
            partner = _partner(file, partner_name, by_name.get(partner_name, []))
            depth = int(match["depth"]) if match["depth"] else None
            messages, book = (partner, file) if is_book else (file, partner)
            symbol, date = unquote(match["symbol"]), _date(file, match["date"])
            yield Pair(symbol, date, match["window"] != ANY_HOUR, depth, messages, book)


def _partner(file: File, name: str, given: list[File]) -> File | None:
    beside = [one for one in given if _folder(one) == _folder(file)]
    if not beside and file.member is None:
        paths = (file.path.with_name(name + suffix) for suffix in (".csv", ".csv.gz", ".CSV"))
        beside = [File.at(path) for path in paths if path.is_file()]
    return next(iter(beside + given), None)


def _folder(file: File) -> object:
    return file.path.parent if file.member is None else (file.path, PurePosixPath(file.member).parent)


def _date(file: File, text: str) -> dt.date:
    try:
        date = dt.date.fromisoformat(text)
    except ValueError:
        date = dt.date.min
    if not 1970 <= date.year <= 2200:
        raise BookcastError(f"{file}: {text} in its name is not a trading date; rename the file")
    return date
