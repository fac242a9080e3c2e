"""Plays a day into a live scorer, and asks what a table of the batch path holds."""

from collections import defaultdict

import numpy as np

import bookcast as bc


def scorer(day, *files, **settings):
    return bc.Live(*files, tick=day.tick_size, zone=day.zone, date=day.date, **settings)


def answers(live, day, table, ask, rows=None):
    """`ask(row of the table)` for each row, once the messages up to its `row` (or `rows`) have been taken."""
    asked, found = defaultdict(list), [None] * len(table)
    table = table.with_columns(table["time"].dt.epoch("ns"))
    for index, order in enumerate(table.iter_rows(named=True)):
        asked[order["row"] if rows is None else rows[index]].append((index, order))
    for row, message in enumerate(bc.messages(day)):
        live.update(*message)
        for index, order in asked.get(row, ()):
            found[index] = ask(order)
    return found


def largest_gap(found, table):
    """Between a list of dictionaries and the table's columns of the same names."""
    names = list(found[0])
    return np.abs(np.array([list(each.values()) for each in found]) - table[names].to_numpy()).max()
