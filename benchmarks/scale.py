"""Time, memory and disk of both default studies on a simulated store. Needs Linux and psutil.

    python benchmarks/scale.py --days 100 --events 1000000 [flags of both `train` commands]

Memory is the peak, sampled five times a second, of what all the command's processes hold that the system
cannot drop: anonymous and shared memory, but not mapped files. Each study starts with an empty cache.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

HELD = "RssAnon:", "RssShmem:", "VmSwap:"  # lines of /proc/PID/status, in KiB
INTERVAL = 0.2  # seconds


def held(process):
    total = 0
    with suppress(psutil.NoSuchProcess):
        for each in process, *process.children(recursive=True):
            with suppress(OSError):
                lines = Path(f"/proc/{each.pid}/status").read_text().splitlines()
                total += sum(1024 * int(line.split()[1]) for line in lines if line.startswith(HELD))
    return total


def size(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def measure(title, arguments, out):
    """Run one command, and return its row of the table."""
    cache = out.with_name("cache")
    command = [sys.executable, "-m", "bookcast", *map(str, arguments), "--out", out]
    started, peak = time.monotonic(), 0
    with psutil.Popen(command, env=os.environ | {"BOOKCAST_CACHE": str(cache)}, stdout=sys.stderr) as process:
        while process.poll() is None:
            peak = max(peak, held(process))
            with suppress(psutil.TimeoutExpired):
                process.wait(INTERVAL)
    if process.returncode:
        raise SystemExit(f"{title} failed")
    gigabytes = " | ".join(f"{count / 1e9:.2f} GB" for count in (peak, size(out), size(cache)))
    row = f"| {title} | {time.monotonic() - started:,.0f} s | {gigabytes} |"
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
