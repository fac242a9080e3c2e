"""What is running, and the time left. Jobs leave their progress in the run folder, wherever they run."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from statistics import fmean
from typing import NamedTuple

from bookcast.progress import progress
from bookcast.studies.jobs import Job

POLL = 0.5  # seconds
MOST_NAMED = 4  # of the running jobs


class Sighting(NamedTuple):
    time: float
    share: float  # of the job's training budget


class Watch:
    """Most jobs stop early, so the best guide to one is a finished job of the same model.

    Failing that, a running job's pace gives the time that its whole budget would take, which is a bound.
    """

    def __init__(self, jobs: list[Job]) -> None:
        self.unfinished = set(jobs)
        self.seconds: dict[str, list[float]] = defaultdict(list)  # of the finished jobs, by model
        self.sightings: dict[Job, list[Sighting]] = defaultdict(list)  # of each new share

    def finish(self, job: Job, seconds: float | None) -> None:
        """A job that failed has no `seconds`."""
        if seconds is not None:
            self.seconds[job.label] = [*self.seconds[job.label], seconds]
        self.unfinished = self.unfinished - {job}  # a new set, since another thread reads it

    def describe(self, now: float, shares: Mapping[Job, float]) -> str:
        """`shares` are those of the running jobs."""
        for job, share in shares.items():
            if not self.sightings[job] or self.sightings[job][-1].share != share:
                self.sightings[job].append(Sighting(now, share))
        names = [job.name for job in shares]
        if len(names) > MOST_NAMED:
            names[MOST_NAMED - 1 :] = [f"{len(names) - MOST_NAMED + 1} more"]
        return f"{self._time_left(now, shares)}Running {', '.join(names)}" if names else ""

    def _time_left(self, now: float, running: Mapping[Job, float]) -> str:
        lengths = {job: self._length(job) for job in self.unfinished}
        if not all(map(lengths.get, running)):
            return ""
        # Jobs start in order of cost, so one of which nothing is known is like the quickest.
        quickest = min(filter(None, lengths.values()))
        spent = {job: now - self.sightings[job][0].time for job in running}
        left = [max((length or quickest) - spent.get(job, 0), 0) for job, length in lengths.items()]
        seconds = round(max(*left, sum(left) / len(running)))
        word = "About" if all(self.seconds.get(job.label) for job in lengths) else "Up to about"
        return f"{word} {timedelta(seconds=seconds)} left. " if seconds else ""

    def _length(self, job: Job) -> float | None:
        """Seconds from start to end."""
        if finished := self.seconds.get(job.label):
            return fmean(finished)
        training = [seen for seen in self.sightings.get(job, []) if seen.share]
        if len(training) < 2 or training[-1].share <= training[0].share:
            return None
        first, last = training[0], training[-1]
        pace = (last.time - first.time) / (last.share - first.share)
        return last.time - self.sightings[job][0].time + pace * (1 - last.share)


@contextmanager
def watching(jobs: list[Job]) -> Iterator[Watch]:
    watch, stop = Watch(jobs), threading.Event()

    def look() -> None:
        while not stop.wait(POLL):
            seen = ((job, job.progress()) for job in jobs if job in watch.unfinished)
            shares = {job: share for job, share in seen if share is not None}
            update(len(jobs) - len(watch.unfinished), watch.describe(time.monotonic(), shares))

    with progress("Training", len(jobs), steady=False) as update:
        watcher = threading.Thread(target=look, daemon=True)
        watcher.start()
        try:
            yield watch
        finally:
            stop.set()
            watcher.join()
