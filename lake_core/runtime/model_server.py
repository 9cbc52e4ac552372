"""The client of an OpenAI-compatible server."""

import os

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


def client_of(server: Server, connections: int) -> openai.AsyncOpenAI:
    limits = httpx2.Limits(max_connections=connections, max_keepalive_connections=connections)
    return openai.AsyncOpenAI(
        base_url=server.endpoint,
        api_key=os.environ.get(server.api_key_env) or "none",
        max_retries=server.retries,
        timeout=httpx2.Timeout(server.timeout, connect=_CONNECT_SECONDS, pool=None),
        http_client=openai.DefaultAioHttpClient(limits=limits, follow_redirects=False),
    )
