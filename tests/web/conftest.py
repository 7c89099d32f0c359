import os
import socket
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

import calotype
from calotype.web.server import serving
from tests.engine.toys import ToyModel, ToySettings
from tests.shared import unavailable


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
def serve(tiny_runs):
    """Start a server in this process, for a model or for the tiny run of a recipe."""
    with ExitStack() as stack:

        def start(model, name="tiny"):
            if isinstance(model, str):
                model = calotype.load(tiny_runs.run(model), device="cpu", precision="fp32")
            address = stack.enter_context(serving(model, name, "127.0.0.1", 0))
            return SimpleNamespace(address=address, folder=Path(os.environ["GRADIO_TEMP_DIR"]))

        yield start
