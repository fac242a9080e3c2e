import pytest
import torch

import bookcast as bc
from bookcast.report import page
from bookcast.report.study import WriteUp


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Five small simulated days."""
    return bc.ingest(bc.simulate(5, 2_000, "large-tick"), tmp_path_factory.mktemp("store") / "data").folder


@pytest.fixture(scope="module")
def quick():
    """No figures, which take most of a small study's time. One thread, so that sums round the same way."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(WriteUp, "panels", lambda *_, **__: [])
        patch.setattr(page, "render", lambda _: {"png": b""})
        patch.setenv("OMP_NUM_THREADS", "1")
        yield
    torch.set_num_threads(threads)
