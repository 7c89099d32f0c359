"""A web server on loopback that serves bytes, and can do so badly."""

import hashlib
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from calotype.media.weights.downloads import Download


class FileServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.asked = []
        self.fault = None
        """With "cut" an answer ends halfway; with "stall" it waits there until `go_on` is set."""
        self.go_on = threading.Event()

    def publish(self, name, content):
        self.files[f"/{name}"] = content
        return Download(f"{self.url}/{name}", len(content), hashlib.sha256(content).hexdigest())


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = self.server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return None
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')  # The hub's client wants these two.
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        return content

    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.do_HEAD() or b""
        half = len(content) // 2
        with suppress(ConnectionError):
            self.wfile.write(content[:half])
            if self.server.fault == "stall":
                self.server.go_on.wait()
            if self.server.fault != "cut":
                self.wfile.write(content[half:])

    def log_message(self, *arguments):
        pass


@contextmanager
def serving_files():
    with FileServer() as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.go_on.set()
            server.shutdown()
            thread.join()
