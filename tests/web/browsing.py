"""Driving a page as a user does, while noting whatever it asks of any other server."""

import re
import shutil
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from PIL import Image
from skimage.data import astronaut

from tests.shared import unavailable

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_PATIENCE_MS = 120_000
# What the page's own policy blocks never becomes a request.
_REPORT_BLOCKED = "addEventListener('securitypolicyviolation', event => noteStray(event.blockedURI))"


def write_webcam(path):
    """A face that sways, for Chromium to show as its camera."""
    with path.open("wb") as file:
        for shift in (*range(0, 24, 2), *range(24, 0, -2)):
            Image.fromarray(astronaut()[:240, 50 + shift : 370 + shift]).save(file, "JPEG")
    return path


@contextmanager
def chromium(webcam):
    if not (shutil.which("chromium") and find_spec("playwright")):
        unavailable("needs playwright, and chromium on the PATH")
    from playwright.sync_api import sync_playwright

    camera = f"--use-file-for-fake-video-capture={webcam}"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*_FLAGS, camera])
        window = browser.new_context(viewport={"width": 1280, "height": 760}, locale="en-US", reduced_motion="reduce")
        window.new_page()  # Keeps the window open between visits: a new one costs more than a page does.
        yield window
        browser.close()


class Visit:
    def __init__(self, browser, server, width):
        self.server, address = server, server.address
        self.strays, self.refused = [], []
        self.page = browser.new_page()
        self.page.set_viewport_size({"width": width, "height": 760})
        self.page.set_default_timeout(_PATIENCE_MS)
        self.page.route(re.compile(f"^(?!{re.escape(address)})"), self._abort)
        self.page.on("websocket", lambda socket: self.strays.append(socket.url))
        self.page.on("response", lambda response: response.status >= 400 and self.refused.append(response.url))
        self.page.expose_function("noteStray", lambda url: self.strays.append(url))
        self.page.add_init_script(_REPORT_BLOCKED)
        self.page.goto(address)
        self.page.locator("#heading h1").wait_for()

    def _abort(self, route):
        self.strays.append(route.request.url)
        route.abort()

    def shown(self, selector, **options):
        """Other tabs may hold their like."""
        return self.page.locator(f"{selector}:visible", **options)

    def open_tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def field(self, label):
        return self.shown(".upload", has=self.page.get_by_text(label, exact=True))

    def upload(self, label, *paths):
        field = self.field(label)
        field.wait_for()
        if (clear := field.get_by_label("Clear")).count():
            clear.click()
        field.locator("input[type=file]").set_input_files(paths)
        field.locator(".file-preview").wait_for()

    def press(self, button):
        self.page.get_by_role("button", name=button, exact=True).click()

    def unfold(self, heading):
        self.page.get_by_role("button", name=heading).click()

    def tab_to(self, name):
        """Press Tab until the focus is on something of that text or label."""
        for _ in range(80):
            self.page.keyboard.press("Tab")
            if name in self.page.evaluate("(each => each.ariaLabel || each.innerText || '')(document.activeElement)"):
                return
        raise AssertionError(f"The keyboard never reaches {name}.")

    def message(self, role, containing):
        return self.shown(f".results [role={role}]", has_text=containing).inner_text()

    def download(self, name):
        link = self.shown(f'.downloads a[download="{name}"]')
        link.wait_for()
        with self.page.expect_download() as download:
            link.click()
        assert download.value.suggested_filename == name
        return Path(download.value.path()).read_bytes()

    def pictures(self, count=1):
        """The files behind the result's pictures, once the browser has decoded them."""
        images = self.shown(".result figure img")
        images.nth(count - 1).wait_for()
        sources = images.evaluate_all("all => Promise.all(all.map(each => each.decode().then(() => each.src)))")
        return [self.page.request.get(source).body() for source in sources]

    def wait_for_video(self, width):
        self.page.wait_for_function(f"document.querySelector('.result video')?.videoWidth == {width}")
