"""The clients of the clouds' libraries, one for each process and account."""

import os
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

CONNECTIONS = 64  # that a client keeps open
CONNECT_SECONDS, READ_SECONDS = 10, 20
_YOUNG_SECONDS = 2.0

# By process id, because a connection or a lock inherited across a fork hangs or gives another request's bytes.
_clients: dict[tuple[int, Hashable], tuple[Any, float]] = {}
_locks: dict[int, threading.Lock] = {}


def client_for(account: Hashable, connect: Callable[[], Any]) -> Any:
    key = os.getpid(), account
    found = _clients.get(key)
    if found is None:
        with _locks.setdefault(os.getpid(), threading.Lock()):
            found = _clients[key] = _clients.get(key) or (connect(), time.monotonic())
    return found[0]


def forget(account: Hashable, client: Any) -> bool:
    """Returns whether the next request gets another client. One that is new is kept: a denial may be meant."""
    key = os.getpid(), account
    with _locks.setdefault(os.getpid(), threading.Lock()):
        present, made = _clients.get(key, (None, 0.0))
        if present is client:
            if time.monotonic() - made < _YOUNG_SECONDS:
                return False
            del _clients[key]
    return True


def widen(session: Any) -> Any:
    """Let a session of `requests` keep a connection for each of the reader's threads."""
    from requests.adapters import HTTPAdapter

    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(pool_maxsize=CONNECTIONS))
    return session
