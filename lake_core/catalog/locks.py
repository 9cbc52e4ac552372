"""Locks that the operating system or the database frees when their holder dies."""

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import sqlalchemy as sa

from lake_core.progress import log
from lake_format.errors import StorageError


def _number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])


class LockHeldError(Exception):
    """Someone else has the lock, and the caller would not wait."""


def _before_waiting(name: str, wait: bool) -> None:
    if not wait:
        raise LockHeldError(name)
    log.info("Waiting for another process to finish with %s.", name)


@contextmanager
def file_lock(folder: Path, name: str, shared: bool, wait: bool) -> Iterator[None]:
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            file = stack.enter_context(open(folder / f"{_number(name):x}", "a+b"))
        except OSError as error:
            raise StorageError(f"Cannot make a lock in {folder}: {error.strerror}.") from None
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            _before_waiting(name, wait)
            fcntl.flock(file, mode)
        yield


@contextmanager
def advisory_lock(
    session: AbstractContextManager[sa.Connection], name: str, shared: bool, wait: bool
) -> Iterator[None]:
    """PostgreSQL holds it for as long as the session's connection lasts."""
    kind, number = "advisory_lock_shared" if shared else "advisory_lock", {"number": _number(name)}
    with session as connection:
        # Without these the server would keep the lock of a machine that lost power for two hours.
        connection.execute(sa.text("SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10"))
        if not connection.scalar(sa.text(f"SELECT pg_try_{kind}(:number)"), number):
            _before_waiting(name, wait)
            connection.execute(sa.text(f"SELECT pg_{kind}(:number)"), number)
        connection.commit()
        yield
