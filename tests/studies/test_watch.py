from typing import NamedTuple

from bookcast.studies.watch import Watch


class Job(NamedTuple):
    name: str
    label: str = "mlp"


def test_a_budget_gives_only_a_bound_and_only_once_the_pace_is_known():
    job = Job("mlp")
    watch = Watch([job])
    assert watch.describe(0, {job: 0}) == "Running mlp"
    assert watch.describe(30, {job: 0.5}) == "Running mlp"  # it resumed there
    assert watch.describe(40, {job: 0.6}) == "Up to about 0:00:40 left. Running mlp"
    assert watch.describe(45, {job: 0.6}) == "Up to about 0:00:35 left. Running mlp"


def test_a_finished_job_tells_how_long_the_others_of_its_model_take():
    jobs = [Job(str(seed)) for seed in range(7)]
    watch = Watch(jobs)
    watch.finish(jobs[0], 60)
    watch.describe(100, {jobs[1]: 0.01, jobs[2]: 0.01})
    assert watch.describe(110, {jobs[1]: 0.02, jobs[2]: 0.02}) == "About 0:02:50 left. Running 1, 2"
    assert watch.describe(110, dict.fromkeys(jobs[1:], 0.02)).endswith("Running 1, 2, 3, 3 more")
