"""A local web server that stands in for the hosts of datasets and weights."""

import hashlib
import io
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from PIL import Image

FAULTS = ["404", "html", "cut", "dropped"]
"""A `cut` file is served whole but lacks its end. A `dropped` one loses its connection."""


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path = unquote(urlsplit(self.path).path)
        body, faults = self.server.files.get(path), self.server.faults.get(path)
        fault = "404" if body is None else next(faults, None) if faults else None
        status = int(fault) if fault and fault.isdigit() else 200
        if fault == "html" or status != 200:
            body = b"<html>Sign in</html>"
        half = body[: len(body) // 2]
        body = half if fault == "cut" else body
        self.server.asked.append(path)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.end_headers()
        return half if fault == "dropped" else body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Serves `files` by path. `faults` has an iterator for a path: one fault for each request."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.faults, self.asked = {}, {}, []
        self.url = f"http://127.0.0.1:{self.server_port}"


@contextmanager
def serving():
    with Server() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def encoded(image, format="PNG", **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def decoded(content):
    return Image.open(io.BytesIO(content))


def stored(folder):
    """The files under a folder, other than locks."""
    return [file for file in folder.rglob("*") if file.is_file() and file.suffix != ".lock"]
