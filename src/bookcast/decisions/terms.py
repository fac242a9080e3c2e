"""The terms on which an order is worked."""

from pydantic import Field

from bookcast.datasets.targets import FillTarget
from bookcast.decisions.policy import Fees
from bookcast.labels.orders import LARGEST_SIZE
from bookcast.settings import Settings, Span
from bookcast.units import SECOND, spell

USUAL_DEADLINE = 10 * SECOND


class Terms(Settings):
    deadline: Span | None = None  # default: 10s, or the model's horizon if that is shorter
    latency: Span | None = None  # default: the one that the model was trained on
    size: int | None = Field(None, ge=1, le=LARGEST_SIZE)  # in shares; default: likewise
    maker_fee: float = 0.0  # in the unit of the prices, for each share; a rebate is negative
    taker_fee: float = 0.0

    def deadline_for(self, trained: FillTarget) -> str:
        usual = spell(min(USUAL_DEADLINE, trained.horizon_ns or USUAL_DEADLINE))
        return trained.spans(self.deadline or usual)[0]

    def fees(self, tick_size: float) -> Fees:
        return Fees.in_currency(self.maker_fee, self.taker_fee, tick_size)
