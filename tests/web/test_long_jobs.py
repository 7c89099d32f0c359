"""Progress, Cancel, double clicks, reloads and restarts, with a job that the test holds up."""

import threading
from urllib.parse import urlsplit

import numpy as np
import pytest

import calotype
from calotype.media.files.progress import with_progress


class Slow(calotype.Commands):
    def __init__(self):
        self.started, self.may_end = 0, threading.Event()

    def add_predict_arguments(self, parser):
        super().add_predict_arguments(parser)
        parser.add_argument("--smooth", action="store_true")

    def predict(self, model, arguments):
        self.started += 1
        for _ in with_progress(range(10**6), 10**6, "Frames"):
            if self.may_end.wait(0.01):
                break
        super().predict(model, arguments)


@pytest.fixture
def pressed(visit, toy_model, tmp_path, monkeypatch):
    monkeypatch.setattr("calotype.media.files.progress._SECONDS_PER_LINE", 0.1)
    user = visit(toy_model, commands=(slow := Slow()))
    calotype.write_image(tmp_path / "a.png", np.zeros((8, 8, 3), np.uint8))
    user.upload("Image", tmp_path / "a.png")
    user.page.get_by_role("button", name="Run", exact=True).dblclick()
    user.shown(".status label", has_text="of 1,000,000").wait_for()
    return user, slow


def test_a_job_runs_once_and_outlives_a_reload(pressed):
    user, slow = pressed
    user.page.reload()
    user.shown(".status progress[max='1000000']").wait_for()
    with user.page.expect_response("**/run/predict*"):
        user.page.get_by_label("Smooth").check()  # The field of files is empty now, which is no change of the user's.
    slow.may_end.set()
    assert user.download("a-result.png") and slow.started == 1
    assert user.message("status", "settings have changed")


def test_a_job_is_cancelled_and_a_result_goes_with_its_input(pressed, tmp_path):
    user, slow = pressed
    user.press("Cancel")
    assert user.message("status", "Cancelled") == "Cancelled."
    slow.may_end.set()
    user.press("Run")
    assert user.download("a-result.png") and slow.started == 2

    user.page.get_by_label("Smooth").check()
    assert "Press the button again" in user.message("status", "settings have changed")
    calotype.write_image(tmp_path / "b.png", np.ones((8, 8, 3), np.uint8))
    user.upload("Image", tmp_path / "b.png")
    user.shown(".result .empty").wait_for()
    assert not user.page.locator(".downloads").count()


def test_after_a_restart_the_advice_is_to_reload(pressed, serve, toy_model):
    user, _ = pressed
    user.press("Cancel")
    user.message("status", "Cancelled")
    user.server.stop()
    serve(toy_model, port=urlsplit(user.server.address).port, commands=Slow())
    user.press("Run")
    assert "Reload the page" in user.page.locator(".toast-body").first.inner_text()
    user.refused.clear()
