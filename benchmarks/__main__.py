"""Every speed target in one table. Each benchmark runs in a process of its own."""

import argparse
import os
import subprocess
import sys

from benchmarks.timing import HEADER, machine

NAMES = "reading", "probes", "feeds", "networks", "training", "scores", "live"
POOLS = (
    "POLARS_MAX_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def table_rows(name, threads):
    """Print a benchmark's rows as they come, and anything else to standard error. Returns its exit status."""
    command = [sys.executable, "-m", f"benchmarks.{name}"]
    limits = dict.fromkeys(POOLS, str(threads))
    with subprocess.Popen(command, env=os.environ | limits, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            if line not in HEADER:
                print(line, end="", file=sys.stdout if line.startswith("|") else sys.stderr, flush=True)
    return process.returncode


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(NAMES)}; default: all")
    parser.add_argument("--threads", type=int, default=2, help="allowed on each side; default: 2")
    given = parser.parse_args()
    if unknown := set(given.names) - set(NAMES):
        parser.error(f"there is no benchmark {min(unknown)!r}; choose from {', '.join(NAMES)}")
    print(f"{machine()}. Threads allowed on each side: {given.threads}.\n\n{HEADER}", end="", flush=True)
    if failed := [name for name in given.names or NAMES if table_rows(name, given.threads)]:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
