"""The token in front of the lake's web pages. Loopback alone would admit every user of the machine."""

import hashlib
import hmac
import os
import secrets
from collections.abc import Mapping
from urllib.parse import parse_qs, quote, urlsplit

HOST = "127.0.0.1"
REFUSAL = (
    "This page needs its token. Open the link that the command printed, "
    "or send the header `Authorization: Bearer TOKEN`.\n"
)


class AccessToken:
    """A request has it in its address or as a bearer token. A browser then gets a cookie for its later ones."""

    def __init__(self, port: int) -> None:
        self._token, self._port = os.environ.get("LAKE_TOKEN", "").strip() or secrets.token_urlsafe(32), port
        # A browser sends a host's cookies to all of its ports, so each server has a name of its own.
        self._cookie = f"lake-{port}={hashlib.sha256(f'{port} {self._token}'.encode()).hexdigest()}"

    @property
    def link(self) -> str:
        return f"http://{HOST}:{self._port}/?token={quote(self._token, safe='')}"

    def admits(self, headers: Mapping[str, str], query: str) -> bool:
        """The headers' names are in lower case."""
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if self._is_in(query) or (scheme.lower() == "bearer" and _equal(bearer.strip(), self._token)):
            return True
        has_cookie = any(_equal(one.strip(), self._cookie) for one in headers.get("cookie", "").split(";"))
        return has_cookie and _is_from_own_page(headers)

    def response_headers(self, query: str) -> dict[str, str]:
        if not self._is_in(query):
            return {}
        return {"Set-Cookie": f"{self._cookie}; Path=/; HttpOnly; SameSite=Lax", "Referrer-Policy": "same-origin"}

    def _is_in(self, query: str) -> bool:
        return any(_equal(given, self._token) for given in parse_qs(query).get("token", ()))


def _equal(given: str, due: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), due.encode(errors="replace"))


def _is_from_own_page(headers: Mapping[str, str]) -> bool:
    """A page on another port of this machine is the same site to a browser, which would lend it the cookie."""
    if "sec-fetch-site" in headers:
        is_link = headers.get("sec-fetch-dest") == "document" and "origin" not in headers
        return headers["sec-fetch-site"] in ("same-origin", "none") or is_link
    hosts = (headers.get("host"), headers.get("x-forwarded-host"))
    return "origin" not in headers or urlsplit(headers["origin"]).netloc in hosts
