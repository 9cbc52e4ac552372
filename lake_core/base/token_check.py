"""The check of the access token, in front of a web application."""

from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from lake_core.base.access_token import REFUSAL, AccessToken


class RequireToken:
    def __init__(self, app: ASGIApp, token: AccessToken) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        query = scope["query_string"].decode("latin-1")
        if not self._token.admits(headers, query):
            refusal = PlainTextResponse(REFUSAL, 401) if scope["type"] == "http" else WebSocketClose(1008)
            await refusal(scope, receive, send)
            return

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                more = self._token.response_headers(query).items()
                message["headers"] = [*message["headers"], *((name.encode(), value.encode()) for name, value in more)]
            await send(message)

        await self._app(scope, receive, send_with_cookie)
