"""The client of an OpenAI-compatible server."""

import os
from base64 import b64encode

import httpx2
import openai

from lake_core.settings.derived import Server
from lake_core.settings.load import VARIABLE
from lake_format.errors import SettingsError

_CONNECT_SECONDS = 10


def check_endpoint(server: Server, setting: str) -> None:
    """Before a request is sent, and no sooner: a build that has all its answers needs no server."""
    unset = VARIABLE.search(server.endpoint or "")
    if unset:
        raise SettingsError(f"`{setting}.endpoint` needs the environment variable {unset[1]}, which is not set.")
    if not _url(server).host:
        raise SettingsError(
            f"`{setting}.endpoint` is no URL like http://127.0.0.1:8000/v1. In a password, write signs as in %2F for /."
        )


def client_of(server: Server, connections: int) -> openai.AsyncOpenAI:
    """A user and password in the endpoint are sent as basic authentication, in place of the key."""
    url = _url(server)
    login = b64encode(f"{url.username}:{url.password}".encode()).decode()
    limits = httpx2.Limits(max_connections=connections, max_keepalive_connections=connections)
    return openai.AsyncOpenAI(
        base_url=url.copy_with(userinfo=b""),
        default_headers={"Authorization": f"Basic {login}"} if url.userinfo else None,
        api_key=os.environ.get(server.api_key_env) or "none",
        max_retries=server.retries,
        timeout=httpx2.Timeout(server.timeout, connect=_CONNECT_SECONDS, pool=None),
        http_client=openai.DefaultAioHttpClient(limits=limits, follow_redirects=False),
    )


def _url(server: Server) -> httpx2.URL:
    """An empty one if it is not valid, which `check_endpoint` refuses."""
    try:
        return httpx2.URL(server.endpoint or "")
    except httpx2.InvalidURL:  # its message may quote a password
        return httpx2.URL("")
