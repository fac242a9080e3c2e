"""Which columns of a plain table mean what."""

import re
from collections.abc import Sequence

from bookcast.errors import BookcastError

Columns = dict[str, int]  # from the documented name to the position in the table

# Without case, spaces or punctuation. Where a table has several spellings of one column, the first counts.
SPELLINGS = {
    "time": ("time", "timestamp", "datetime", "ts", "eventtime"),
    "date": ("date",),
    "zone": ("zone", "timezone", "tz"),
    "symbol": ("symbol", "ticker", "instrument", "sym"),
    "action": ("action", "event", "eventtype", "kind", "type"),
    "order_id": ("orderid", "oid", "id"),
    "side": ("side", "direction"),
    "price": ("price", "px"),
    "size": ("size", "quantity", "qty", "sz", "amount", "volume"),
}
KEYS = "symbol", "date", "zone", "time"
EVENT = "time", "action", "order_id", "side", "price", "size"
TOUCH = "ask_price_1", "ask_size_1", "bid_price_1", "bid_size_1"
QUOTE = re.compile(
    rf"(?P<quote>ask|bid)s?(?P<before>\d{{0,4}})"
    rf"(?P<part>{'|'.join(SPELLINGS['price'] + SPELLINGS['size'])}|)(?P<after>\d{{0,4}})"
)


def lacking(header: Sequence[str]) -> list[str]:
    """The columns that would make this the header of events or of books, whichever it is nearer to."""
    found = positions(header)
    return min(([name for name in needed if name not in found] for needed in (EVENT, TOUCH)), key=len)


def columns_of(header: Sequence[str], place: object) -> Columns:
    """The columns that are read, from a header that lacks none."""
    found, plain = positions(header), [_plain(name) for name in header]
    if "pricescale" in plain:
        raise BookcastError(f"{place}: these are a store's scaled prices; give the store's own files instead")
    if all(name in found for name in EVENT):
        names = [name for name in SPELLINGS if name in found]
    else:
        levels = max(int(name.rpartition("_")[2]) for name in found if name not in SPELLINGS)
        quotes = [f"{name[:-1]}{level}" for level in range(1, levels + 1) for name in TOUCH]
        names = [name for name in KEYS if name in found] + quotes
    for name in names:
        if name not in found:
            raise BookcastError(f"{place}: the column {name} is missing; each level needs all four")
        if plain.count(plain[found[name]]) > 1:
            raise BookcastError(f"{place}: two columns are called {header[found[name]]!r}; rename one")
    return {name: found[name] for name in names}


def positions(header: Sequence[str]) -> Columns:
    """Every column that has a documented name."""
    at = {_plain(name): position for position, name in enumerate(header)}
    found = {name: at[one] for name, all_ in SPELLINGS.items() for one in reversed(all_) if one in at}
    quotes = [match for name in at if (match := QUOTE.fullmatch(name))]
    first = min([1, *map(_level, quotes)])  # some vendors count levels from 0
    for match in sorted(quotes, key=lambda match: bool(match["part"])):  # `bid_price` counts before `bid`
        part = "size" if match["part"] in SPELLINGS["size"] else "price"
        found[f"{match['quote']}_{part}_{_level(match) - first + 1}"] = at[match[0]]
    return found


def _level(quote: re.Match[str]) -> int:
    return int(quote["after"] or quote["before"] or 1)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
