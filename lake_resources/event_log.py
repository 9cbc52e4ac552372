"""Dagster's events in one SQLite file. Each lake's dagster.yaml names this class, so it keeps its name and place."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import sqlalchemy as sa
from dagster._core.event_api import EventHandlerFn
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher

_BUSY_SECONDS = 30


class EventLog(ConsolidatedSqliteEventLogStorage):
    """Keeps its connections. Dagster's own class opens the file and compiles its SQL anew for every query."""

    @cached_property
    def _engine(self) -> sa.Engine:
        url = sa.URL.create("sqlite", database=self.get_db_path())
        engine = sa.create_engine(url, max_overflow=-1, connect_args={"timeout": _BUSY_SECONDS})
        sa.event.listen(engine, "connect", _sync_at_checkpoints)
        return engine

    @cached_property
    def _watcher(self) -> SqlPollingEventWatcher:
        """Dagster's class waits for the main file to change, but with a connection open events stay in the log."""
        return SqlPollingEventWatcher(self)

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def has_table(self, table_name: str) -> bool:
        return sa.inspect(self._engine).has_table(table_name)

    def watch(self, run_id: str, cursor: str | None, callback: EventHandlerFn) -> None:
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: EventHandlerFn) -> None:
        self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        self._watcher.close()
        self._engine.dispose()


def _sync_at_checkpoints(connection: sqlite3.Connection, _: object) -> None:
    # A power cut may then lose the last events, though not the file. Nothing in the lake is decided from them.
    connection.execute("PRAGMA synchronous = NORMAL")
