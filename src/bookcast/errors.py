"""The error that users see."""

from importlib import import_module
from types import ModuleType


class BookcastError(ValueError):
    """Input or a request that cannot be used. The message is one line: the place, the cause, the remedy."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError:
        raise BookcastError(
            f"{module} is not installed; in bookcast's source folder, run: pip install '.[{extra}]'"
        ) from None
