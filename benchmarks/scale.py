"""Time, memory and disk of both default studies on a simulated store. Needs Linux and psutil.

    python -m benchmarks.scale --days 100 --events 1000000 [flags of both `train` commands]

Memory is as in benchmarks/processes.py. Each study starts with an empty cache.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import python_cost


def size(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def measure(title, arguments, out):
    """Run one command, and return its row of the table."""
    cache = out.with_name("cache")
    command = ["-m", "bookcast", *arguments, "--out", out]
    seconds, peak = python_cost(command, {"BOOKCAST_CACHE": str(cache)}, stdout=sys.stderr)
    gigabytes = " | ".join(f"{count / 1e9:.2f} GB" for count in (peak, size(out), size(cache)))
    row = f"| {title} | {seconds:,.0f} s | {gigabytes} |"
    print(row, file=sys.stderr)
    shutil.rmtree(cache, ignore_errors=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--days", type=int, default=10)
    parser.add_argument("--events", type=int, default=1_000_000, help="in each day")
    parser.add_argument("--market", default="large-tick")
    parser.add_argument("--scratch", help="where to keep the data meanwhile; on a disk, not in memory")
    given, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory(dir=given.scratch) as scratch:
        data = Path(scratch) / "data"
        market = "--days", given.days, "--events", given.events, "--market", given.market, "--format", "store"
        rows = [measure("simulate", ["simulate", *market], data)]
        for job in "fills", "moves":
            rows.append(measure(f"train {job}", ["train", job, data, *flags], data.with_name(job)))
    print(f"{given.days} days of {given.events:,} events, {given.market}\n")
    print("| command | wall time | peak memory | output | cache |\n|---|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
