"""Post or cross: the expected cost of each, in ticks a share against the mid at the decision.

Only arithmetic is used, so the same functions take arrays and, with no overhead, plain numbers.
"""

from typing import Any, NamedTuple

Numbers = Any  # a number, or an array of them


class Fees(NamedTuple):
    """In ticks a share or contract. A negative fee is a rebate."""

    maker: float = 0.0
    taker: float = 0.0

    @classmethod
    def in_currency(cls, maker: float, taker: float, tick_size: float) -> "Fees":
        """From fees as venues quote them, such as -0.002 and 0.003 dollars a share."""
        return cls(maker / tick_size, taker / tick_size)


class Decision(NamedTuple):
    post: Numbers  # true where posting is the cheaper; a tie goes to crossing, which is certain
    post_cost: Numbers
    cross_cost: Numbers


def posting_cost(filled: Numbers, paid: Numbers, cleanup: Numbers, fees: Fees) -> Numbers:
    """The cost if the part `filled` rests and trades at `paid`, and the remainder crosses at `cleanup`."""
    return filled * (paid + fees.maker) + (1 - filled) * (cleanup + fees.taker)


def decide(
    side: Numbers,
    p_fill: Numbers,
    paid: Numbers,
    cleanup: Numbers,
    half_spread: Numbers,
    fees: Fees,
    move: Numbers = 0.0,
) -> Decision:
    """Whether to post until a deadline and then cross what is left, or to cross now.

    Args:
        side: `BUY` or `SELL`.
        p_fill: the chance of a fill by the deadline; for a larger order, the fraction expected to fill.
        paid: the expected cost of a fill, before fees. Minus the half spread for an order fixed at the touch.
        cleanup: the expected cost of crossing at the deadline given no fill, before fees.
        half_spread: the cost of crossing now, before fees; more if the order would walk the book.
        fees: in ticks.
        move: by how much the mid is expected to rise by the deadline, beyond what `cleanup` allows for.
            It shifts the price of the clean-up.
    """
    post_cost = posting_cost(p_fill, paid, cleanup + (1 - 2 * side) * move, fees)
    cross_cost = half_spread + fees.taker
    return Decision(post_cost < cross_cost, post_cost, cross_cost)
