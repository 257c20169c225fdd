"""A headless browser that reads a folder of pages from a local server, and reaches nothing else."""

import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
_PROSE = """() => {
  const copy = document.querySelector('article').cloneNode(true);
  for (const e of copy.querySelectorAll('pre, code, style, script, mjx-container')) e.remove();
  return copy.textContent;
}"""


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Visitor:
    """`faults` has the requests that failed or left the site, since the last page was opened."""

    def __init__(self, page, url):
        self.page, self.url, self.faults = page, url, []
        page.route(lambda asked: not asked.startswith(url), self._refuse)
        page.on("response", lambda answer: answer.status >= 400 and self.faults.append(answer.url))

    def _refuse(self, route):
        self.faults.append(route.request.url)
        route.abort()

    def open(self, path, width=1280):
        self.faults.clear()
        self.page.set_viewport_size({"width": width, "height": 900})
        self.page.goto(self.url + path)
        self.page.evaluate("async () => { await window.MathJax?.startup?.promise }")
        return self.page

    def prose(self):
        """The article's text, folded parts included, without its code and rendered maths."""
        return self.page.evaluate(_PROSE)


@contextmanager
def visiting(folder):
    if not CHROMIUM:
        pytest.skip("needs chromium or google-chrome on the PATH")
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server,
        sync_playwright() as playwright,
    ):
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        options = ["--no-proxy-server", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=options)
        try:
            yield Visitor(browser.new_page(), f"http://127.0.0.1:{server.server_port}/")
        finally:
            browser.close()
            server.shutdown()
