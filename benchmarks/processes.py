"""The wall time and peak memory of a command. Needs Linux and psutil.

Memory is the peak, sampled, of what all the command's processes hold that the system cannot drop:
anonymous and shared memory, but not mapped files.
"""

import os
import shlex
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

HELD = "RssAnon:", "RssShmem:", "VmSwap:"  # lines of /proc/PID/status, in KiB
INTERVAL = 0.05  # seconds


class Cost(NamedTuple):
    seconds: float
    peak: int  # bytes


def held(process):
    total = 0
    with suppress(psutil.NoSuchProcess):
        for each in process, *process.children(recursive=True):
            with suppress(OSError):
                lines = Path(f"/proc/{each.pid}/status").read_text().splitlines()
                total += sum(1024 * int(line.split()[1]) for line in lines if line.startswith(HELD))
    return total


def python_cost(arguments, environment, **options):
    """Run this Python with `arguments`, and `environment` added to our own. `options` go to `Popen`."""
    command = [sys.executable, *map(str, arguments)]
    samples, done = [0], threading.Event()

    def watch():
        while not done.wait(INTERVAL):
            samples.append(held(process))

    started = time.perf_counter()
    with psutil.Popen(command, env=os.environ | environment, **options) as process:
        threading.Thread(target=watch, daemon=True).start()
        status = process.wait()
        done.set()
    if status:
        raise SystemExit(f"failed: {shlex.join(command)}")
    return Cost(time.perf_counter() - started, max(samples))
