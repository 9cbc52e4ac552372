"""A stand-in for an OpenAI-compatible server, on loopback."""

import asyncio
import threading
from contextlib import contextmanager

from aiohttp import web


def completion(content, finish="stop", **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **message}, "finish_reason": finish}
    return web.json_response({"choices": [choice], "usage": {"prompt_tokens": 70, "completion_tokens": 30}})


class ModelServer:
    """`answer(prompt)` gives a text or a response, and may be a coroutine function."""

    def __init__(self, answer):
        self.answer, self.url = answer, ""
        self.requests, self.keys = [], set()
        self.in_flight = self.most_in_flight = 0

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    async def handle(self, request):
        body = await request.json()
        self.requests.append(body)
        self.keys.add(request.headers["Authorization"].removeprefix("Bearer "))
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            reply = self.answer(body["messages"][-1]["content"])
            reply = await reply if asyncio.iscoroutine(reply) else reply
        finally:
            self.in_flight -= 1
        return completion(reply) if isinstance(reply, str) else reply


@contextmanager
def serving(answer):
    server, loop = ModelServer(answer), asyncio.new_event_loop()
    app = web.Application(client_max_size=1 << 26)
    app.router.add_post("/v1/chat/completions", server.handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start())
    server.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield server
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
