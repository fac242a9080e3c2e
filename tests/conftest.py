import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# Test processes share the cores, and OpenMP threads that wait for one another there are far slower.
# With one thread, sums also round the same way in every process.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def sample_data():
    folder = os.environ.get("BOOKCAST_SAMPLE_DATA")
    if not folder:
        pytest.skip("BOOKCAST_SAMPLE_DATA is not set, so there is no real market data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def goog(sample_data):
    """The path of LOBSTER's GOOG sample at a depth of 1, 5 or 10."""
    return lambda levels=10: sample_data / f"lobster/LOBSTER_SampleFile_GOOG_2012-06-21_{levels}.zip"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["BOOKCAST_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shell():
    """Runs `bookcast ...` in a process of its own, as a user would."""

    def run(*arguments):
        command = [sys.executable, "-m", "bookcast", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=280)

    return run


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs `bookcast ...` in this process, which is much quicker."""
    from bookcast.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bookcast", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        status = stop.value.code or 0
        if isinstance(status, str):
            status, err = 1, f"{err}{status}\n"
        return subprocess.CompletedProcess(arguments, status, out, err)

    return run
