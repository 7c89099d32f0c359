"""The callback behind the `tracker` setting.

The client runs in a process of its own, `tracker_clients`. There it can hang, crash, draw random numbers and patch
the interpreter, and neither the run nor its host is touched.
"""

import json
import logging
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from calotype.engine.config.resolve import flatten
from calotype.engine.contract.callback import Callback, Outcome
from calotype.engine.reporting import tracker_clients

log = logging.getLogger(__name__)


class Tracker(Callback):
    def __init__(self, name: str) -> None:
        self._name = name
        self._client: subprocess.Popen[bytes] | None = None

    def on_start(self, run: Path, settings: dict[str, Any], step: int) -> None:
        command = [sys.executable, "-P", "-m", tracker_clients.__name__, self._name]
        try:
            self._printed = tempfile.TemporaryFile()  # noqa: SIM115 - open until the client has ended
            self._client = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=self._printed, start_new_session=True
            )
        except OSError as error:
            self._warn(str(error))
        self._send("start", step, [str(run.resolve()), flatten(settings)])

    def on_step(self, step: int, metrics: dict[str, float]) -> None:
        self._send("metrics", step, metrics)

    def on_validation(self, step: int, metrics: dict[str, float]) -> None:
        self._send("metrics", step, metrics)

    def on_picture(self, step: int, name: str, path: Path) -> None:
        self._send("picture", step, [name, str(path.resolve())])

    def on_end(self, step: int, outcome: Outcome) -> None:
        self._send("end", step, outcome)
        self._wait_for_client()

    def _send(self, kind: str, step: int, content: object) -> None:
        if not (self._client and self._client.stdin):
            return
        try:
            self._client.stdin.write(json.dumps([kind, step, time.time(), content]).encode() + b"\n")
            self._client.stdin.flush()
        except OSError:
            self._wait_for_client()

    def _wait_for_client(self) -> None:
        client, self._client = self._client, None
        if not (client and client.stdin):
            return
        with suppress(OSError):
            client.stdin.close()
        with self._printed:
            try:
                code = client.wait(tracker_clients.SECONDS_TO_FINISH)
            except subprocess.TimeoutExpired:
                client.kill()
                client.wait()
                self._warn(f"it was still busy {tracker_clients.SECONDS_TO_FINISH} seconds after the last step")
                return
            if code:
                self._printed.seek(0)
                lines = self._printed.read().decode(errors="replace").splitlines()
                self._warn(lines[-1] if lines else f"its process ended with code {code}")

    def _warn(self, reason: str) -> None:
        log.warning(
            "Tracking with %s has failed: %s. The run is not affected, and metrics.jsonl has every step.",
            self._name,
            reason.rstrip(". "),
        )
