"""The base of every group of settings."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from bookcast.errors import BookcastError
from bookcast.units import nanoseconds, spell


def _span(text: str) -> str:
    return spell(nanoseconds(text))


def _span_or_none(text: str | None) -> str:
    return "none" if str(text).lower() == "none" else _span(str(text))


Span = Annotated[str, BeforeValidator(_span)]
SpanOrNone = Annotated[str, BeforeValidator(_span_or_none)]  # "none" is a word because TOML has no null


class Settings(BaseModel):
    """Frozen, strict about unknown names, and brief about what is wrong."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise BookcastError(self._explain(error)) from None

    @classmethod
    def _explain(cls, error: ValidationError) -> str:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            return f"there is no setting {name!r}; choose from {', '.join(cls.model_fields)}"
        if first["type"] == "missing":
            return f"the setting {name!r} is required"
        if first["type"] == "value_error":
            return f"{name}: {first['ctx']['error']}".removeprefix(": ")
        return f"{name}: {first['msg'][0].lower()}{first['msg'][1:]}, not {first['input']!r}"

    @classmethod
    def names(cls) -> set[str]:
        return set(cls.model_fields)

    @classmethod
    def taken_from(cls, settings: dict[str, Any]) -> Self:
        """This group's share of `settings`, which keeps the rest."""
        return cls(**{name: settings.pop(name) for name in cls.names() & settings.keys()})

    def replace(self, **changes: Any) -> Any:
        """A checked copy with some settings changed."""
        return type(self)(**{**dict(self), **changes})
