"""Locks that the operating system or the database frees when their holder dies."""

import fcntl
import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from lake_core.base.progress import log
from lake_format.errors import LakeError, StorageError

# Without these the server would keep the lock of a machine that lost power for two hours.
_KEEPALIVES = "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"
# A lock's session is idle for as long as a build takes. Old servers have no such setting.
_NO_IDLE_LIMIT = "SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout'"
_STILL_HELD = (
    "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted AND pid = pg_backend_pid() "
    "AND (classid::bigint << 32) + objid::bigint = :number"
)


def _number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])


class LockHeldError(Exception):
    """Someone else has the lock, and the caller would not wait."""


class LockLostError(LakeError):
    """The database has freed a lock that this process was relying on."""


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


class AdvisoryLocks:
    """PostgreSQL holds each lock for as long as its connection lasts, and does not tell the holder when that ends."""

    def __init__(self) -> None:
        self._held: dict[sa.Connection, str] = {}
        self._guard = threading.Lock()  # a connection serves one thread at a time

    @contextmanager
    def hold(self, connection: sa.Connection, name: str, shared: bool, wait: bool) -> Iterator[None]:
        suffix, number = "_shared" if shared else "", {"number": _number(name)}
        take = sa.text(f"SELECT pg_try_advisory_lock{suffix}(:number)")
        connection.execution_options(isolation_level="AUTOCOMMIT")
        connection.exec_driver_sql(f"{_KEEPALIVES}; {_NO_IDLE_LIMIT}")
        if not connection.scalar(take, number):
            _before_waiting(name, wait)
            pause = 0.01
            while not connection.scalar(take, number):  # Ctrl-C could not end a wait within the server
                pause = min(1.5 * pause, 0.5)
                time.sleep(pause)
        with self._guard:
            self._held[connection] = name
        try:
            yield
        finally:
            with self._guard:
                del self._held[connection]
            try:  # closing would free it too, but only a moment later
                connection.execute(sa.text(f"SELECT pg_advisory_unlock{suffix}(:number)"), number)
            except sa.exc.SQLAlchemyError:
                connection.invalidate()

    def confirm(self) -> None:
        with self._guard:
            for connection, name in self._held.items():
                # A connection that was opened again, or a pooler's, is another session, which has no such lock.
                with suppress(sa.exc.SQLAlchemyError):
                    if connection.scalar(sa.text(_STILL_HELD), {"number": _number(name)}):
                        continue
                raise LockLostError(
                    f"The connection to PostgreSQL that held the lock on {name} was lost, so this work was not "
                    "committed. Run the command again. A pooler in front of the catalog must be in session mode."
                )
