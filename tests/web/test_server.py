"""The command, and what the server refuses."""

import json
import logging
import os
import re
import signal
import socket
import threading
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from calotype.engine.contract.commands import Commands
from calotype.engine.contract.model import Model
from calotype.errors import CalotypeError
from calotype.web import server
from calotype.web.served import Served
from tests.runs import CALOTYPE, ON_CPU, finish, started, wait_for

RUN, UNQUEUED = "/gradio_api/queue/join", "/gradio_api/run/predict"


def ask(address, path, body=None, headers=None):
    connection = HTTPConnection(urlsplit(address).netloc)
    connection.request("GET" if body is None else "POST", path, body, headers or {})
    with connection.getresponse() as response:
        answer = response.status, response.read().decode()
    connection.close()
    return answer


def upload(address, name, content):
    head = f'--edge\r\nContent-Disposition: form-data; name="files"; filename="{name}"\r\n\r\n'
    body, kind = head.encode() + content + b"\r\n--edge--\r\n", "multipart/form-data; boundary=edge"
    return json.loads(ask(address, "/gradio_api/upload", body, {"Content-Type": kind})[1])[0]


def press(address, path, *values, several=False, route=RUN):
    file = {"path": str(path), "meta": {"_type": "gradio.FileData"}}
    data = [[file] if several else file, *values]
    body = json.dumps({"data": data, "fn_index": 0, "session_hash": "test"})
    return ask(address, route, body, {"Content-Type": "application/json"})


def test_only_files_in_its_own_folder_are_served_or_read(serve, toy_model, tmp_path, monkeypatch):
    (secret := tmp_path / "secret.txt").write_text("secret")
    monkeypatch.setenv("GRADIO_ALLOWED_PATHS", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    running = serve(toy_model)
    own = upload(running.address, "own.txt", b"own")
    assert Path(own).is_relative_to(running.folder)
    assert ask(running.address, f"/gradio_api/file={own}") == (200, "own")
    assert press(running.address, own)[0] == 200

    with socket.create_server(("127.0.0.1", 0)) as other:
        url = f"http://127.0.0.1:{other.getsockname()[1]}/photo.png"
        for path in (secret, secret.name, running.folder / os.path.relpath(secret, running.folder), url):
            presses = [press(running.address, path, route=route) for route in (RUN, UNQUEUED)]
            for status, text in (ask(running.address, f"/gradio_api/file={path}"), *presses):
                assert status == 403
                assert "not one of this page's" in text
        assert ask(running.address, f"/gradio_api/proxy={url}") == (404, "There is no such page.")
    for folder in ("assets", "static", "svelte"):
        assert ask(running.address, f"/{folder}/{'../' * 20}{secret}")[0] in (403, 404)


def test_other_sites_and_unbounded_requests_are_refused(serve, toy_model):
    address = serve(toy_model).address
    assert address.startswith("http://127.0.0.1:")
    assert ask(address, "/config", headers={"Host": "localhost:9"})[0] == 200
    assert ask(address, "/config", headers={"Host": "other.invalid"})[0] == 403
    assert ask(address, "/config", headers={"Origin": "http://other.invalid"})[0] == 403
    assert ask(address, "/gradio_api/upload", b"", {"Content-Length": str(200 * 2**20 + 1)})[0] == 413
    assert ask(address, "/gradio_api/upload", b"", {"Transfer-Encoding": "chunked"})[0] == 411
    for route in (RUN, UNQUEUED):
        assert ask(address, route, b"", {"Content-Length": str(5 * 2**20)})[0] == 413
        assert ask(address, route, b"{")[0] == 400


def test_another_host_is_served_with_a_warning(toy_model, caplog, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", "theirs")
    models = [Served.loaded(toy_model, "toy", Commands())]
    with caplog.at_level(logging.WARNING), server.serving(models, "0.0.0.0", 0) as address:
        assert ask(address, "/config", headers={"Host": "workstation.invalid"})[0] == 200
    assert "no password" in caplog.text
    assert os.environ["GRADIO_TEMP_DIR"] == "theirs"


@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP"])
def test_a_signal_ends_it_and_removes_the_folder(cli, tiny_runs, monkeypatch, name):
    number, folders = getattr(signal, name), []

    def announce(text, **_):
        folders.append(Path(upload(re.search(r"http\S+", text)[0], "a.txt", b"a")).parents[1])
        signal.raise_signal(number)

    monkeypatch.setattr(server, "print", announce, raising=False)
    threads, before = set(threading.enumerate()), signal.signal(signal.SIGHUP, signal.SIG_DFL)
    result = cli("serve", tiny_runs.run("deblur"), "--port", 0, *ON_CPU)
    assert signal.signal(signal.SIGHUP, before) == signal.SIG_DFL
    assert result.code == 128 + number, result.err
    assert not folders[0].exists()
    wait_for(lambda: set(threading.enumerate()) <= threads)


def test_sigterm_in_the_middle_of_a_job_is_a_clean_stop(tiny_runs, tmp_path):
    command = [*CALOTYPE, "serve", tiny_runs.run("deblur"), "--port", 0, *ON_CPU]
    with started(*command, environment={"TMPDIR": str(tmp_path)}) as process:
        wait_for(lambda: "Serving on" in process.output(), process)
        address = re.search(r"http://127\.0\.0\.1:\d+/", process.output())[0]
        photo = upload(address, "large.pgm", b"P5 3000 3000 255\n" + bytes(3000**2))
        assert press(address, photo, 1, True, several=True)[0] == 200
        wait_for(lambda: list(tmp_path.glob("calotype-serve-*/job-*")), process)
        process.terminate()
        output = finish(process, 128 + signal.SIGTERM)
    assert "Traceback" not in output
    assert "Wrote" not in output
    assert not list(tmp_path.glob("calotype-*")) + list(tmp_path.glob("gradio*"))


def test_a_busy_port_is_named(cli, tiny_runs):
    with socket.create_server(("127.0.0.1", 0)) as other:
        result = cli("serve", tiny_runs.run("deblur"), "--port", port := other.getsockname()[1])
    assert result.code == 1
    assert f"Port {port} is in use. Choose another --port" in result.err


def test_a_missing_extra_is_named_but_only_after_a_bad_model(cli, tiny_runs, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "find_spec", lambda name: None)
    (broken := tmp_path / "broken.safetensors").write_bytes(b"not a model")
    for model, named in ((tiny_runs.run("deblur"), "[web]"), (broken, str(broken))):
        result = cli("serve", model)
        assert result.code == 1
        assert named in result.err


@pytest.mark.parametrize(
    ("flag", "value", "code"), [("--port", "65536", 2), ("--port", "-1", 2), ("--port", "web", 2), ("--host", "", 1)]
)
def test_a_wrong_address_is_refused(cli, tiny_runs, flag, value, code):
    result = cli("serve", tiny_runs.run("deblur"), f"{flag}={value}")
    assert result.code == code
    assert flag in result.err.splitlines()[-1]


def test_a_model_that_cannot_predict_is_refused_at_the_start(serve, toy_model):
    with pytest.raises(CalotypeError, match="Model cannot be served"):
        serve(Model(toy_model.settings, {}))
