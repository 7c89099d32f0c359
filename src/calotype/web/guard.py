"""What may reach Gradio.

Left alone, it fetches any URL that a request names as a file, and takes requests of any size from any site.
"""

import json
import re
import secrets
from collections.abc import Collection
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from calotype.media.files.limits import MEGABYTE
from calotype.web.runner import JobRunner
from calotype.web.views import FILE_ROUTE

UPLOAD_BYTES = 200 * MEGABYTE
_FORM_BYTES = 4 * MEGABYTE

VISITOR_COOKIE = "calotype-visitor"
"""Tells browsers apart, so that each finds its own job again after a reload."""

_UPLOAD, _EVENTS = "/gradio_api/upload", ("/gradio_api/queue/join", "/gradio_api/run/predict")
_READABLE = re.compile(
    r"/(|config|theme\.css|manifest\.json|favicon\.ico|(assets|static|svelte)/.+"
    r"|gradio_api/(info|queue/data|upload_progress|heartbeat/\w+))"
)
_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
)


class _Refusal(Exception):
    def __init__(self, status: int, reason: str) -> None:
        self._status, self._reason = status, reason

    def response(self, path: str) -> Response:
        """Gradio's client reads the answer to an event as JSON, and any other as text."""
        if path in _EVENTS:
            return JSONResponse({"detail": self._reason}, self._status)
        return PlainTextResponse(self._reason, self._status)


class Guard:
    """With `names`, only requests addressed to one of them pass, so that no site can pose as this machine."""

    def __init__(self, app: ASGIApp, runner: JobRunner, names: Collection[str] | None) -> None:
        self._app, self._runner, self._names = app, runner, names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = _POLICY
                if scope["path"] == "/" and VISITOR_COOKIE not in Request(scope).cookies:
                    headers.append("Set-Cookie", f"{VISITOR_COOKIE}={secrets.token_hex()}; HttpOnly; SameSite=Lax")
            await send(message)

        app = self._app
        if scope["type"] == "http":
            try:
                receive = await self._admit(Request(scope, receive))
            except _Refusal as refusal:
                app = refusal.response(scope["path"])
            except ClientDisconnect:
                return
        await app(scope, receive, send_with_policy)

    async def _admit(self, request: Request) -> Receive:
        """Check a request, and return the channel that delivers its body."""
        host, path = request.headers.get("host", ""), request.scope["path"]
        if self._names is not None and re.sub(r":\d+$", "", host).strip("[]").lower() not in self._names:
            raise _Refusal(403, "This page answers only at the address that `calotype serve` printed.")
        if request.headers.get("origin", f"//{host}").partition("//")[2] != host:
            raise _Refusal(403, "Other sites may not use this page.")
        if request.method in ("GET", "HEAD") and path.startswith(FILE_ROUTE):
            self._check_files({"path": path.removeprefix(FILE_ROUTE)})
        elif request.method == "POST" and path == _UPLOAD:
            _check_length(request, UPLOAD_BYTES)
            await run_in_threadpool(self._runner.make_room)
        elif request.method == "POST" and path in _EVENTS:
            _check_length(request, _FORM_BYTES)
            body = await request.body()
            try:
                json.loads(body, object_hook=self._check_files)
            except (ValueError, RecursionError):
                raise _Refusal(400, "The request is not JSON.") from None
            return _replaying(body, request.receive)
        elif not (request.method in ("GET", "HEAD") and _READABLE.fullmatch(path)):
            raise _Refusal(404, "There is no such page.")
        return request.receive

    def _check_files(self, entry: dict[str, Any]) -> None:
        if "path" in entry and not self._runner.holds(str(entry["path"])):
            raise _Refusal(403, "That file is not one of this page's. Reload the page, and add it again.")


def _check_length(request: Request, limit: int) -> None:
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or "transfer-encoding" in request.headers:
        raise _Refusal(411, "The request must state its length.")
    if int(length) > limit:
        raise _Refusal(
            413, f"That is over {limit // MEGABYTE} MB. Add fewer files at a time, or use `calotype predict`."
        )


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
