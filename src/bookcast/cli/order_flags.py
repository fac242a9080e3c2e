"""The flags that say which orders to label."""

from typing import Annotated

from typer import Option

Orders = Annotated[
    str | None, Option(metavar="pegged|fixed|tracked", help="Probes, or the real orders. Default: pegged.")
]
Horizon = Annotated[str | None, Option(metavar="SPAN|none", help="How long an order waits. Default: 60s.")]
PerDay = Annotated[int | None, Option(metavar="N", help="Draw N decision times, or N tracked orders, a day.")]
Hidden = Annotated[bool | None, Option(help="Whether hidden trades fill a probe. Default: they do.")]
Cross = Annotated[
    bool | None, Option(help="Whether an opposite order added at its price fills a probe. Default: it does.")
]
Rule = Annotated[
    str | None,
    Option(metavar="queue|paper", help="paper: executions ahead of a probe fill it too. Default: queue."),
]
Level = Annotated[
    int | None, Option(help="Book level; 1 is the touch. Default: the touch, or any if tracked.")
]
Inside = Annotated[int | None, Option(metavar="TICKS", help="Place orders inside the spread.")]
Size = Annotated[int | None, Option(metavar="SHARES", help="Of a probe. Default: 1.")]
Latency = Annotated[
    str | None, Option(metavar="SPAN", help="Delay of each placement and re-peg, such as 1ms. Default: 0.")
]
Event = Annotated[
    str | None, Option(metavar="first|complete", help="Which fill ends the wait. Default: first.")
]
