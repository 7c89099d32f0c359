"""Starting and stopping the server. This module imports without Gradio."""

import errno
import ipaddress
import logging
import os
import socket
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from calotype.engine.runtime.host import environment, log_levels
from calotype.engine.runtime.signals import deferred_signals
from calotype.errors import CalotypeError
from calotype.web.runner import JobRunner
from calotype.web.served import Served

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05


def serve(models: Sequence[Served], host: str, port: int) -> None:
    """Serve the page until a signal comes, and exit with 128 + its number."""
    # Closing the terminal must not leave the user's photos behind.
    with deferred_signals() as stop, serving(models, host, port) as address:
        print(f"Serving on {address} (Ctrl-C stops it)", flush=True)
        while not stop.signal:
            time.sleep(_POLL_SECONDS)
    raise SystemExit(128 + stop.signal)


@contextmanager
def serving(models: Sequence[Served], host: str, port: int) -> Iterator[str]:
    """Yield the address of a running page. Gradio reads the environment, so a process serves one at a time."""
    if not find_spec("gradio"):
        raise CalotypeError("The page needs gradio. Install calotype with its extra: `.[web]`.")
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        bound, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        if not address.is_loopback:
            log.warning("The page has no password: anyone who can reach port %d on %s can use it.", port, bound)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="calotype-serve-"))).resolve()
        stack.enter_context(_gradio_environment(folder))

        from calotype.web.app import build_app

        runner = JobRunner(folder)
        host_names = {host.lower(), bound, "localhost"} if address.is_loopback else None
        app = build_app(models, runner, host_names)
        stack.enter_context(_running(app, listener))
        stack.callback(runner.close)
        yield f"http://{_host_in_url(address)}:{port}/"


def _host_in_url(address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> str:
    if address.is_unspecified:
        return "localhost"
    return f"[{address}]" if address.version == 6 else str(address)


def _listen(host: str, port: int) -> socket.socket:
    if not host:  # The system would take it for every address.
        raise CalotypeError("--host is empty. Give an address of this machine, such as 127.0.0.1.")
    try:
        return socket.create_server((host.strip("[]"), port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # A name that cannot be encoded is a TypeError.
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise CalotypeError(f"Port {port} is in use. Choose another --port, or 0 for any free one.") from None
        reason = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise CalotypeError(f"Cannot listen on {host}, port {port}: {reason}. Check --host and --port.") from None


@contextmanager
def _gradio_environment(folder: Path) -> Iterator[None]:
    """Gradio's own variables could open other folders, or start Node or a code editor, so they are set aside."""
    theirs = {name: None for name in os.environ if name.startswith("GRADIO_")}
    ours = {
        "GRADIO_ANALYTICS_ENABLED": "False",
        "GRADIO_ANALYTICS_CACHE_FREQUENCY": str(10**9),  # Else it tabulates its timings after every job.
        "GRADIO_RUN_HISTORY": "False",
        "GRADIO_TEMP_DIR": str(folder),
    }
    with environment(theirs | ours):
        yield


@contextmanager
def _running(app: Any, listener: socket.socket) -> Iterator[None]:
    import uvicorn

    server = uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="error", ws="none", lifespan="on"))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            thread.join(_POLL_SECONDS)
            if not thread.is_alive():
                raise CalotypeError("The web server did not start. Upgrade gradio and try again.")
        yield
    finally:
        # Open uploads and streams are cut, and each would log its traceback.
        with log_levels({"uvicorn.error": logging.CRITICAL}):
            server.config.timeout_graceful_shutdown = 1
            server.should_exit = True
            thread.join()
