"""How a feature set names its values, and what each of them needs from the data."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bookcast.compiled import kernel

OCTAVE = 2**23  # what doubling a float32 adds to its bits
ONE = 127 * OCTAVE  # the bits of 1.0


class Group(NamedTuple):
    """One feature, or the same feature for each side, level or time scale."""

    name: str
    over: tuple[str, ...] = ()  # the labels of its levels or time scales
    sided: bool = False  # has a value for each side, and the mirror swaps them
    signed: bool = False  # the mirror negates it
    levels: tuple[int, ...] | int = 1  # the depth that it needs, or that each of `over` needs
    messages: bool = False
    clock: bool = False
    past: tuple[str, ...] | bool = False  # kept in the narrow window, or which of `over` are

    @property
    def shape(self) -> tuple[int, ...]:
        return (2,) * self.sided + (len(self.over),) * bool(self.over)


class Column(NamedTuple):
    name: str
    group: Group
    slot: int  # its place among all the values that the set computes
    twin: int  # the slot that a sell order reads instead
    levels: int
    past: bool


def record(groups: tuple[Group, ...]) -> np.dtype:
    """The type through which a kernel writes a flat row of values by name."""
    return np.dtype([(group.name, np.float32, group.shape) for group in groups])


def columns(groups: tuple[Group, ...], sides: tuple[str, str]) -> Iterator[Column]:
    start = 0
    for group in groups:
        labels = group.over or ("",)
        for side, prefix in enumerate(sides if group.sided else ("",)):
            for index, label in enumerate(labels):
                slot = start + side * len(labels) + index
                yield Column(
                    name="_".join(filter(None, (prefix, group.name, label))),
                    group=group,
                    slot=slot,
                    twin=slot + group.sided * (1 - 2 * side) * len(labels),
                    levels=group.levels if isinstance(group.levels, int) else group.levels[index],
                    past=group.past if isinstance(group.past, bool) else label in group.past,
                )
        start += len(labels) * (1 + group.sided)


def by_level(name: str, depth: int, first: int = 1, **traits: bool | tuple[str, ...]) -> Group:
    levels = tuple(range(first, depth + 1))
    return Group(name, tuple(map(str, levels)), sided=True, levels=levels)._replace(**traits)  # type: ignore[arg-type]


@kernel
def squash(value: float) -> float:
    """sign(x) log2(1 + |x|), linear between powers of two: tames heavy tails of sizes, counts and distances.

    That is what the bits of a float say, so it is quicker than a logarithm, and the same on every machine.
    """
    bits = np.float32(1.0 + abs(value)).view(np.int32)
    return np.copysign(np.float32(bits - ONE) * np.float32(1 / OCTAVE), np.float32(value))


def unsquash(values: np.ndarray) -> np.ndarray:
    octaves, rest = np.divmod(np.abs(values), 1)
    return np.copysign(2**octaves * (1 + rest) - 1, values)
