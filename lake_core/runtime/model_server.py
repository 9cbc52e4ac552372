"""The client of an OpenAI-compatible server."""

import os

import httpx2
import openai

from lake_core.settings.derived import Server

_CONNECT_SECONDS = 10


def client_of(server: Server, connections: int) -> openai.AsyncOpenAI:
    limits = httpx2.Limits(max_connections=connections, max_keepalive_connections=connections)
    return openai.AsyncOpenAI(
        base_url=server.endpoint,
        api_key=os.environ.get(server.api_key_env) or "none",
        max_retries=server.retries,
        timeout=httpx2.Timeout(server.timeout, connect=_CONNECT_SECONDS, pool=None),
        http_client=openai.DefaultAioHttpClient(limits=limits, follow_redirects=False),
    )
