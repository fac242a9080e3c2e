"""`bookcast cache`."""

from typing import Annotated

from typer import Option, echo


def cache(clear: Annotated[bool, Option("--clear", help="Remove every entry.")] = False) -> None:
    """Show or clear the cache of labels and features. Set BOOKCAST_CACHE to move it."""
    from bookcast.datasets import cache

    if clear:
        cache.trim(0)
    echo(f"{cache.folder()}: {len(cache.entries()):,} entries, {cache.size() / 1e9:.2f} GB")
