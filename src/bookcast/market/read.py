"""From paths and frames to `Days`."""

import difflib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from bookcast.errors import BookcastError
from bookcast.market import store
from bookcast.market.assemble import adjust
from bookcast.market.day import Day
from bookcast.market.days import Days, Source
from bookcast.market.inputs import File, files_under
from bookcast.market.options import Options
from bookcast.market.readers import databento, itch, lobster, table
from bookcast.progress import say


class Reader(Protocol):
    """A module that reads one format."""

    def recognises(self, file: File) -> bool:
        """Decide from `file.name` and `file.head()`."""

    def sources(self, files: Sequence[File], options: Options) -> Iterable[Source]:
        """List every symbol and date in the files, asked for or not, reading as little as possible.

        A source's `read` ends in `assemble(RawDay(...), options)`, and its `digest` in
        `options.digest(symbol, date, file.fingerprint())`. Both are partials of module-level functions,
        so that they can be pickled. Where a file holds many days, decode those of `options.symbols`
        together, in a function marked `@decoded_once`.
        """


# A file goes to the first reader that recognises it.
FORMATS: dict[str, Reader] = {
    "LOBSTER": lobster,
    "store": store,
    "Databento": databento,
    "ITCH": itch,
    "table": table,
}
NOTES = ".txt", ".md", ".pdf", ".json", ".html", ".toml"  # lie beside data, and are passed over in silence


def read(
    data: Any,
    *,
    symbols: str | Sequence[str] | None = None,
    hours: str | None = None,
    tick: float | None = None,
    levels: int | None = None,
) -> Days:
    """Find the days in `data`. Each is read, and checked, when it is used.

    Args:
        data: a file, archive, folder or store, a polars or pandas frame, a `Day`, `Days`, or a list of those.
        symbols: those to keep. Default: all.
        hours: when to take samples: "all", or a range in the venue's time such as "09:45-15:45".
            Default: regular hours for US equities, else all.
        tick: the tick size in the currency. Default: inferred from each day's visible orders.
        levels: the most book levels to keep. Default: all that the data holds, or 10 of a rebuilt book.
    """
    options = Options().replace(symbols=symbols, hours=hours, tick=tick, levels=levels)
    if isinstance(data, Days) and data and options == Options():
        return data
    items = list(data) if isinstance(data, list | tuple | Iterator) else [data]
    paths = [Path(item).expanduser() for item in items if isinstance(item, str | os.PathLike)]
    others = [item for item in items if not isinstance(item, str | os.PathLike) and not table.is_frame(item)]
    sources = [
        *_in_paths(paths, options),
        *table.frame_sources(filter(table.is_frame, items), options),
        *(source for item in others for source in _in_memory(item, options)),
    ]
    if not sources:
        raise BookcastError(f"{', '.join(map(str, paths)) or 'the data'}: there is no day with any rows")
    return Days(_each_day_once(_of_symbols(sources, options.symbols)))


def _in_paths(paths: list[Path], options: Options) -> Iterator[Source]:
    by_format: dict[str | None, list[File]] = defaultdict(list)
    for path in paths:
        formats = {file: _format_of(file) for file in files_under(path)}
        if not any(formats.values()):
            raise BookcastError(f"{path}: found no data in a known format; {_hint(list(formats))}")
        for file, name in formats.items():
            by_format[name].append(file)
    if unknown := [file for file in by_format[None] if not file.name.lower().endswith(NOTES)]:
        say(f"passed over {len(unknown)} file(s) in no known format, such as {unknown[0]}")
    for name, reader in FORMATS.items():
        if by_format[name]:
            yield from reader.sources(list(dict.fromkeys(by_format[name])), options)


def _hint(files: list[File]) -> str:
    for file in files[:10]:
        if hint := table.hint(file) or lobster.hint(file):
            return hint
    return f"docs/data.md describes them ({', '.join(FORMATS)}); text is UTF-8 with LF or CRLF line ends"


def _format_of(file: File) -> str | None:
    return next((name for name, reader in FORMATS.items() if reader.recognises(file)), None)


def _in_memory(item: Any, options: Options) -> Iterable[Source]:
    if isinstance(item, Day | Days):
        return [_adjusted(one, options) for one in (item if isinstance(item, Days) else Days([item])).sources]
    raise BookcastError(f"cannot read a {type(item).__name__}; give a path, a frame, a Day or a list of them")


def _adjusted(source: Source, options: Options) -> Source:
    if options.replace(symbols=None) == Options():
        return source
    return replace(source, read=partial(_read, source, options), digest=partial(_digest, source, options))


def _read(source: Source, options: Options) -> Day:
    return adjust(source.read(), options)


def _digest(source: Source, options: Options) -> str:
    return options.digest(source.digest())


def _of_symbols(sources: list[Source], symbols: Sequence[str] | None) -> list[Source]:
    present = sorted({source.symbol for source in sources})
    for symbol in symbols or ():
        if symbol not in present:
            near = difflib.get_close_matches(symbol.upper(), present, n=5, cutoff=0.5)
            others = ", ".join(present[:8]) + (", ..." if len(present) > 8 else "")
            hint = f"did you mean {', '.join(near)}?" if near else f"it has {others}"
            raise BookcastError(f"the data has no symbol {symbol!r}; {hint}")
    return [source for source in sources if symbols is None or source.symbol in symbols]


def _each_day_once(sources: list[Source]) -> Iterable[Source]:
    kept: dict[tuple, Source] = {}
    for source in sources:
        first = kept.setdefault((source.symbol, source.date, source.span), source)
        if first is not source and not _same(first, source):
            raise BookcastError(
                f"{source.symbol} {source.date} is given twice with different content, "
                f"in {first.origin} and {source.origin}; leave one out"
            )
    return kept.values()


def _same(one: Source, other: Source) -> bool:
    """Different bytes, such as a file and its zipped copy, may still hold the same day."""
    return one.digest() == other.digest() or one.load().digest() == other.load().digest()
