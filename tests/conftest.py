import gc
import os
import socket
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest
from hypothesis import settings

from tests.shared import REFERENCE, SHARED, unavailable

# Two test processes share two cores, and the thread count changes the bits.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

gc.set_threshold(50_000)  # As the command line does, and for the same reason.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "shared: reads the data or reference cases in ../shared")
    config.addinivalue_line("markers", "slow: left to `make test-spawn`, so that `make test` stays short")
    keep_downloads_local(config)


def keep_downloads_local(config):
    """Published files come from the shared copies or not at all, here and in the processes that tests start."""
    cache = TemporaryDirectory(prefix="calotype-cache-")
    config.add_cleanup(cache.cleanup)
    refusing = socket.socket()  # Bound but not listening, so that the port is ours and refuses everyone.
    refusing.bind(("127.0.0.1", 0))
    config.add_cleanup(refusing.close)
    copies = [SHARED / "weights", REFERENCE / "depth/weights"]
    os.environ["CALOTYPE_CACHE"] = cache.name
    os.environ["CALOTYPE_MIRROR"] = f"http://127.0.0.1:{refusing.getsockname()[1]}"
    os.environ["CALOTYPE_MODELS"] = os.pathsep.join(str(folder) for folder in copies if folder.is_dir())


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("shared") and not (SHARED / "reference").is_dir():
        unavailable(f"needs the data and reference cases in {SHARED}")


@pytest.fixture
def file_server(tmp_path, monkeypatch):
    """A server on loopback that every download goes to, for a machine that has no published file yet."""
    from tests.file_server import serving_files

    with serving_files() as server:
        monkeypatch.setenv("CALOTYPE_MIRROR", server.url)
        monkeypatch.setenv("CALOTYPE_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("CALOTYPE_MODELS")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield server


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
        monkeypatch.setattr("calotype.engine.reporting.report.draw_chart", lambda *_: b"")
