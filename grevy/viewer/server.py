"""HTTP on loopback: the page's own files, the API, and the guards in front of both."""

import errno
import re
import socketserver
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from isal import igzip

from grevy.errors import GrevyError
from grevy.viewer.api import Api, NotFound, Reply, as_json
from grevy.viewer.index import Index
from grevy.viewer.overview import printable

ADDRESS = "127.0.0.1"
DEFAULT_PORT = 8642
PAGE = Path(__file__).parent / "page"

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

# Any port, since a tunnel's local end may have another. A page that points its own name at 127.0.0.1 sends that name.
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE | re.ASCII)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Server(socketserver.ThreadingTCPServer):
    """Not http.server's, which looks up the machine's name first and can wait seconds for DNS."""

    allow_reuse_address = sys.platform != "win32"  # there it would let two servers share a port
    daemon_threads = True
    request_queue_size = 64
    api: Api
    files: dict[str, Reply]

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # the browser drops thumbnails that it scrolled past
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if self._refused(path):
            return
        try:
            if path.startswith("/api/"):
                reply = self.server.api.get(path.removeprefix("/api/"), parse_qsl(query))
            elif path in self.server.files:
                reply = self.server.files[path]
            else:
                raise NotFound("There is no such page.")
        except GrevyError as error:
            self._fail(HTTPStatus.NOT_FOUND if isinstance(error, NotFound) else HTTPStatus.UNPROCESSABLE_ENTITY, error)
        except Exception as error:
            self._fail(HTTPStatus.INTERNAL_SERVER_ERROR, f"This cannot be shown: {error!r}")
            raise
        else:
            self._send(HTTPStatus.OK, reply)

    def do_POST(self) -> None:
        self.close_connection = True  # a body, if there is one, is never read
        if self._refused(self.path):
            return
        if self.path != "/api/verification":
            return self._fail(HTTPStatus.NOT_FOUND, "There is no such page.")
        self.server.api.verification.start()
        self._send(HTTPStatus.OK, self.server.api.get("verification", []))

    def _refused(self, path: str) -> bool:
        hosts = self.headers.get_all("Host", [])
        if len(hosts) != 1 or not _LOOPBACK.fullmatch(hosts[0]):
            reason = "The viewer answers only to localhost and 127.0.0.1. From another machine, use an SSH tunnel."
        elif path.startswith("/api/") and (
            self.headers.get("Origin", f"http://{hosts[0]}") != f"http://{hosts[0]}"
            or self.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        ):
            reason = "The viewer answers only its own page."
        else:
            return False
        self._fail(HTTPStatus.FORBIDDEN, reason)
        return True

    def _fail(self, status: HTTPStatus, error: object) -> None:
        self._send(status, as_json({"error": printable(error)}))

    def _send(self, status: HTTPStatus, reply: Reply) -> None:
        body, headers = reply.body, _HEADERS | {"Content-Type": reply.type}
        headers["Cache-Control"] = "private, max-age=3600" if reply.lasting else "no-store"
        if (
            len(body) > 2000
            and not reply.type.startswith("image/")
            and "gzip" in self.headers.get("Accept-Encoding", "")
        ):
            body, headers["Content-Encoding"] = igzip.compress(body, 1), "gzip"
        if self.close_connection:
            headers["Connection"] = "close"
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged."""


def _listen(port: int | None) -> _Server:
    try:
        return _Server((ADDRESS, DEFAULT_PORT if port is None else port), _Handler)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(0)
        raise GrevyError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from error


@contextmanager
def serving(index: Index, port: int | None = None) -> Iterator[int]:
    """Serve the page and keep the index up to date, in threads, and give the port.

    Without a `port` it is `DEFAULT_PORT`, or any free one if that is taken.
    """
    files = {
        f"/{path.relative_to(PAGE).as_posix()}": Reply(path.read_bytes(), f"{_TYPES[path.suffix]}; charset=utf-8")
        for path in PAGE.rglob("*")
        if path.suffix in _TYPES
    }
    with _listen(port) as server:
        server.api, server.files = Api(index), files | {"/": files["/index.html"]}
        stop = threading.Event()
        watcher = threading.Thread(target=index.watch, args=(stop,), daemon=True)
        watcher.start()
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            stop.set()
            server.shutdown()
            server.api.verification.close()
            watcher.join()
