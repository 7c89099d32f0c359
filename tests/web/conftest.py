import os
import socket
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

import calotype
from calotype.engine.runtime.device import Runtime
from calotype.web.served import Served, default_models
from calotype.web.server import serving
from tests.engine.toys import ToyModel, ToySettings
from tests.shared import unavailable
from tests.web.browsing import Visit, chromium, write_webcam


@pytest.fixture(autouse=True)
def connections_stay_here(monkeypatch):
    """Stop and report any look-up or connection by the server that is not for this machine."""
    if not find_spec("gradio"):
        unavailable("needs the `web` extra")
    attempts = []

    def watch(owner, name, host_of):
        original = getattr(owner, name)

        def watched(*arguments, **options):
            if (host := host_of(*arguments)) not in ("127.0.0.1", "localhost"):
                attempts.append(host)
                raise OSError(f"The test allows no connection to {host}.")
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, watched)

    watch(socket, "getaddrinfo", lambda host, *_: host)
    watch(socket.socket, "connect", lambda _, address: address[0])
    yield
    assert not attempts


@pytest.fixture
def toy_model():
    import torch

    torch.manual_seed(0)
    return ToyModel(ToySettings(), {})


@pytest.fixture
def serve(tiny_runs, caplog):
    """Start a server in this process: for a model, for the tiny run of a recipe, or for all the default models."""
    with ExitStack() as stack:

        def start(model=None, name="tiny", port=0, commands=None):
            caplog.set_level("INFO", "calotype")  # As on the command line.
            if isinstance(model, str):
                model = calotype.load(tiny_runs.run(model), device="cpu", precision="fp32")
            models = (
                [Served.loaded(model, name, commands or calotype.Commands())] if model else default_models(Runtime())
            )
            address = stack.enter_context(serving(models, "127.0.0.1", port))
            return SimpleNamespace(
                address=address, stop=stack.close, models=models, folder=Path(os.environ["GRADIO_TEMP_DIR"])
            )

        yield start


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(write_webcam(tmp_path_factory.mktemp("webcam") / "face.mjpeg")) as started:
        yield started


@pytest.fixture
def visit(browser, serve, request):
    """Set SCREENSHOTS to a folder, to see how each test leaves its page."""
    visits = []

    def open_page(model=None, width=1280, **options):
        visits.append(Visit(browser, serve(model, **options), width))
        return visits[-1]

    yield open_page
    for each in visits:
        if folder := os.environ.get("SCREENSHOTS"):
            each.page.screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)
        each.page.close()
        assert each.strays == []
        assert [url for url in each.refused if "/upload" not in url] == []
