"""The server. It answers only this machine, only pages of its own, and only with its token."""

import os
import re
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from lake_core.base.access_token import HOST, REFUSAL, AccessToken
from lake_core.review.browser.pages import Site
from lake_format.errors import LakeError, UsageError

# Another site can point its own name at loopback, but its requests then carry that name. A tunnel may change the port.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",  # a browser's cache is beyond erasure
}


class Server(ThreadingHTTPServer):
    def __init__(self, site: Site, port: int) -> None:
        self.site, self.turn = site, threading.Lock()
        try:
            super().__init__((HOST, port), _Handler)
        except OSError as error:
            problem = os.strerror(error.errno or 0)
            raise LakeError(f"Cannot listen on port {port}: {problem}. Choose another with --port.") from None
        self.token = AccessToken(self.server_port)


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        host, site, address = self.headers.get("Host", ""), self.server.site, urlsplit(self.path)
        is_own = self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        is_own &= self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        if not (is_own and _OWN_HOST.fullmatch(host)):
            self._answer(
                HTTPStatus.FORBIDDEN, "Paste the link that the command printed into the address bar.\n", "plain"
            )
            return
        if not self.server.token.admits({name.lower(): value for name, value in self.headers.items()}, address.query):
            self._answer(HTTPStatus.UNAUTHORIZED, REFUSAL, "plain")
            return
        query = {name: value for name, value in parse_qsl(address.query) if name != "token"}
        with self.server.turn:
            try:
                status, page = HTTPStatus.OK, site.page(address.path, query)
            except LakeError as error:
                status = HTTPStatus.BAD_REQUEST if isinstance(error, UsageError) else HTTPStatus.NOT_FOUND
                page = site.problem(str(error))
        self._answer(status, page, "html")

    def log_message(self, *_: object, **__: object) -> None:
        """An address can hold the words of a search."""

    def _answer(self, status: HTTPStatus, text: str, kind: str) -> None:
        body = text.encode(errors="replace")
        self.send_response(status)
        cookie = self.server.token.response_headers(urlsplit(self.path).query)
        for name, value in (cookie | _HEADERS | {"Content-Type": f"text/{kind}; charset=utf-8"}).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        try:
            self.wfile.write(body)
        except ConnectionError:
            self.close_connection = True  # the reader has gone on to another page
