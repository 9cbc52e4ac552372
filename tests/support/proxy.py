"""An HTTP proxy between two loopback ports that delays requests and makes some of them fail."""

import contextlib
import http.client
import random
import socket
import struct
import threading
import time
from collections import Counter, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# `reset` comes before the server sees the request; `lost` after it has carried it out; `cut` halfway through the body.
FAULTS = ("503", "reset", "lost", "cut")


class FaultyProxy(ThreadingHTTPServer):
    """A context manager. `script` holds the faults (or None) for the next requests; after that, `rate` of them fail."""

    request_queue_size = 256
    is_down = False  # then every connection is reset

    def __init__(self, port, rate=0.0, delay=0.0, seed=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream_port, self.rate, self.delay = port, rate, delay
        self.script, self.injected = deque(), Counter()
        self._random, self._lock = random.Random(seed), threading.Lock()

    @property
    def endpoint(self):
        return f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def next_fault(self):
        with self._lock:
            chance = self._random.choice(FAULTS) if self._random.random() < self.rate else None
            chance = "reset" if self.is_down else chance
            fault = self.script.popleft() if self.script else chance
            self.injected.update([fault] if fault else [])
            return fault


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port, timeout=60)
        with contextlib.closing(self.upstream), contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def forward(self):
        body, fault = self.read_body(), self.server.next_fault()
        time.sleep(self.server.delay)
        if fault == "503":
            error = b"<Error><Code>SlowDown</Code></Error>"
            return self.answer(503, [("Content-Length", len(error))], b"" if self.command == "HEAD" else error)
        if fault == "reset":
            return self.reset()
        # The Host header stays as it is, because it is signed.
        headers = {name: value for name, value in self.headers.items() if name.lower() != "expect"}
        self.upstream.request(self.command, self.path, body, headers)
        response = self.upstream.getresponse()
        data = response.read()
        if fault == "lost" or (fault == "cut" and not data):
            return self.reset()
        kept = [pair for pair in response.getheaders() if pair[0].lower() not in ("transfer-encoding", "connection")]
        if response.getheader("Content-Length") is None:
            kept.append(("Content-Length", len(data)))
        self.close_connection |= fault == "cut"
        return self.answer(response.status, kept, data[: len(data) // 2] if fault == "cut" else data)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = forward

    def read_body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        framed = []
        while size := int((line := self.rfile.readline()).split(b";")[0], 16):
            framed += [line, self.rfile.read(size + 2)]
        return b"".join([*framed, line, self.rfile.readline()])

    def answer(self, status, headers, data):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()
        self.close_connection = True

    def log_message(self, *_):
        pass
