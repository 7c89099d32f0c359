import gc
import os
from types import SimpleNamespace

import pytest
from hypothesis import settings

from tests.shared import SHARED, unavailable

# Two test processes share two cores, and the thread count changes the bits.
os.environ.setdefault("OMP_NUM_THREADS", "1")

gc.set_threshold(50_000)  # As the command line does, and for the same reason.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "shared: reads the data or reference cases in ../shared")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("shared") and not (SHARED / "reference").is_dir():
        unavailable(f"needs the data and reference cases in {SHARED}")


@pytest.fixture
def fast_cpu_kernels():
    """Networks that a test calls directly compute as they do in training and prediction."""
    from calotype.engine.runtime.device import Runtime

    with Runtime().fast_cpu_kernels():
        yield


@pytest.fixture
def cli(capfd):
    """Run a calotype command in this process; the result has `code`, `out` and `err`."""
    from calotype.cli import main

    def run(*arguments):
        capfd.readouterr()
        code = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def tiny_runs(tmp_path_factory):
    from tests.tiny_runs import TinyRuns

    own = tmp_path_factory.getbasetemp()
    return TinyRuns(own.parent if "PYTEST_XDIST_WORKER" in os.environ else own)


@pytest.fixture(autouse=True)
def quick_reports(request, monkeypatch):
    """Drawing curves takes far longer than a tiny run, so only tests of the report do it."""
    if "report" not in request.node.name:
        monkeypatch.setattr("calotype.engine.reporting.report.draw_curves", lambda charts: b"")
