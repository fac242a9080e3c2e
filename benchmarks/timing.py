"""What every benchmark shares: how work is timed, and the row that it reports."""

import os
import platform
import re
import time
from dataclasses import dataclass
from pathlib import Path

HEADER = "| work | beside | bookcast | peer | ratio | target | met | checked equal |\n" + "|---" * 8 + "|\n"


@dataclass
class Row:
    work: str
    beside: str
    ours: float  # seconds
    theirs: float  # seconds for the same work
    target: float | None  # the least `ratio` that meets the target
    agreement: str = ""  # what was checked to be equal on both sides

    @property
    def ratio(self):
        return self.theirs / self.ours


def race(*contenders, rounds=5):
    """The best time of each function after a warm-up. Taking turns spreads any noise over all of them."""
    best = [float("inf")] * len(contenders)
    for lap in range(rounds + 1):
        for index, contender in enumerate(contenders):
            started = time.perf_counter()
            contender()
            if lap:
                best[index] = min(best[index], time.perf_counter() - started)
    return best


def sample(name):
    folder = os.environ.get("BOOKCAST_SAMPLE_DATA")
    if not folder:
        raise SystemExit("Set BOOKCAST_SAMPLE_DATA to the folder of sample files; see docs/benchmarks.md.")
    return Path(folder) / name


def machine():
    """The hardware, in words. Needs Linux."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    hardware = f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"
    return f"{hardware}, {memory:.0f} GiB; {platform.system()}, Python {platform.python_version()}"


def show(rows):
    print(HEADER, end="")
    for row in rows:
        times = f"{row.ours * 1e3:.4g} ms | {row.theirs * 1e3:.4g} ms"
        met = f"{row.target:g}x | {'yes' if row.ratio >= row.target else 'no'}" if row.target else "none | "
        verdict = f"{row.ratio:.2f}x | {met}"
        print(f"| {row.work} | {row.beside} | {times} | {verdict} | {row.agreement} |", flush=True)
