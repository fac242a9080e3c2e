"""The terms on which an order is worked."""

from pydantic import Field

from bookcast.decisions.policy import Fees
from bookcast.labels.orders import LARGEST_SIZE
from bookcast.settings import Settings, Span


class Terms(Settings):
    deadline: Span | None = None  # default: 10s, or the model's horizon if that is shorter
    latency: Span | None = None  # default: the one that the model was trained on
    size: int | None = Field(None, ge=1, le=LARGEST_SIZE)  # in shares; default: likewise
    maker_fee: float = 0.0  # in the unit of the prices, for each share; a rebate is negative
    taker_fee: float = 0.0

    def fees(self, tick_size: float) -> Fees:
        return Fees.in_currency(self.maker_fee, self.taker_fee, tick_size)
