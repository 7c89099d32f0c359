"""Driving a page as a user does, while noting whatever it asks of any other server."""

import re
import shutil
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from tests.shared import unavailable

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_PATIENCE_MS = 120_000
# What the page's own policy blocks never becomes a request.
_REPORT_BLOCKED = "addEventListener('securitypolicyviolation', event => noteStray(event.blockedURI))"


@contextmanager
def chromium():
    if not (shutil.which("chromium") and find_spec("playwright")):
        unavailable("needs playwright, and chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)
        window = browser.new_context(viewport={"width": 1280, "height": 760}, locale="en-US", reduced_motion="reduce")
        window.new_page()  # Keeps the window open between visits: a new one costs more than a page does.
        yield window
        browser.close()


class Visit:
    def __init__(self, browser, address):
        self.strays, self.refused = [], []
        self.page = browser.new_page()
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

    def upload(self, field, *paths):
        if (clear := self.page.locator(f"#{field}").get_by_label("Clear")).count():
            clear.click()
        self.page.locator(f"#{field} input[type=file]").set_input_files(paths)
        self.page.locator(f"#{field} .file-preview").wait_for()

    def press(self, button):
        self.page.get_by_role("button", name=button, exact=True).click()

    def message(self, role, containing):
        return self.page.locator(f"#messages [role={role}]", has_text=containing).inner_text()

    def download(self, name):
        with self.page.expect_download() as download:
            self.page.locator(f'#downloads a[download="{name}"]').click()
        assert download.value.suggested_filename == name
        return Path(download.value.path()).read_bytes()

    def pictures(self, view, count=1):
        """The files behind the pictures of a view, once the browser has decoded them."""
        images = self.page.locator(f"#{view} img")
        images.nth(count - 1).wait_for()
        sources = images.evaluate_all("all => Promise.all(all.map(each => each.decode().then(() => each.src)))")
        return [self.page.request.get(source).body() for source in sources]
