import pytest

import bookcast as bc
from bookcast.report import page
from bookcast.report.study import WriteUp


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Five small simulated days."""
    return bc.ingest(bc.simulate(5, 2_000, "large-tick"), tmp_path_factory.mktemp("store") / "data").folder


@pytest.fixture(scope="module")
def quick():
    """No figures, which take most of a small study's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(WriteUp, "panels", lambda *_, **__: [])
        patch.setattr(page, "render", lambda _: {"png": b""})
        yield
