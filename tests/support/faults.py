"""Faults at each storage and catalog operation in turn, during landing, building and publishing."""

import errno
import os
import shutil
import signal
import sqlite3
import traceback
from dataclasses import dataclass

from sqlalchemy.dialects.postgresql.psycopg2 import PGDialect_psycopg2
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite

from lake_core.catalog.drops import drops_by_source
from lake_core.engine import ray_workers
from lake_core.landing.inbox import land_inbox
from lake_core.landing.ingest import ingest
from lake_format.errors import LakeError, StorageError
from lake_format.storage.s3 import S3Store
from tests.support.lakes import Sandbox, articles, jsonl

KINDS = ("kill", "disk full", "failed write")
FAULTS = (*KINDS, "lost answer")  # the last takes effect, and then fails
_FINISHED, _REFUSED, _CRASHED, _NOT_REACHED = range(4)


class Injector:
    """Counts the steps that make a write or a delete take effect, and breaks the nth. A full disk stays full."""

    def __init__(self, kind, at):
        self.kind, self.at, self.count = kind, at, 0

    @property
    def is_reached(self):
        return self.count >= self.at

    def _counted(self):
        self.count += 1
        return self.count

    def install(self):
        for name in ("replace", "link", "unlink"):
            setattr(os, name, self._guarded(getattr(os, name)))
        dialect = SQLiteDialect_pysqlite
        dialect.do_commit = self._guarded(dialect.do_commit, sqlite3.OperationalError("database or disk is full"))
        server = PGDialect_psycopg2
        server.do_commit = self._guarded(server.do_commit, StorageError("The catalog failed."))
        for name in ("write", "create", "delete"):
            setattr(S3Store, name, self._guarded(getattr(S3Store, name), StorageError("The bucket failed.")))

    def _guarded(self, operation, error=None):
        code = errno.ENOSPC if self.kind == "disk full" else errno.EIO
        frees_space = operation is os.unlink

        def guarded(*arguments, **options):
            if not frees_space or os.path.lexists(arguments[0]):
                count = self._counted()
                if count == self.at and self.kind == "kill":
                    os.kill(os.getpid(), signal.SIGKILL)
                if count == self.at and self.kind == "lost answer":
                    operation(*arguments, **options)
                if count == self.at or (count > self.at and code == errno.ENOSPC and not frees_space):
                    raise error or OSError(code, os.strerror(code))
            return operation(*arguments, **options)

        return guarded


class RayInjector(Injector):
    """It strikes in Ray's workers, and not in the driver. They count together: a byte of `tally` for each step."""

    def __init__(self, kind, at, tally):
        super().__init__(kind, at)
        self._tally = tally
        tally.write_bytes(b"")

    @property
    def is_reached(self):
        return self._tally.stat().st_size >= self.at

    def _counted(self):
        with self._tally.open("ab", buffering=0) as file:
            file.write(b".")
            return file.tell()

    def install(self):
        injector = self

        def faulty_work(pickled):
            # A worker serves one driver, so the fault ends with the command.
            if os.replace.__name__ != "guarded":
                Injector.install(injector)
            return ray_workers.work(pickled)

        ray_workers.work = faulty_work


@dataclass
class Scenario:
    """A lake that has one version, gets a drop by `ingest` and one by the inbox, and publishes the next."""

    folder: object

    def __post_init__(self):
        self.box, old = Sandbox(self.folder / "lake"), articles(12)
        self.box.configure(splits={"test": 0.2}).land("a", old)
        self.box.build()
        self.first = self.box.rows("web@1")
        self.incoming = self.folder / "more.jsonl"
        self.incoming.write_bytes(jsonl([old[0], f"{old[1]} Write to ann@example.com.", *articles(4, seed=1)]))
        (drop := self.box.folder / "inbox/b/d1").mkdir(parents=True)
        for number in range(2):
            (drop / f"{number}.jsonl").write_bytes(jsonl([old[2 + number], *articles(3, seed=2 + number)]))
        shutil.copytree(self.box.folder, self.folder / "before")
        self.expected, self.second = self.work(), self.box.rows("web@2")
        self.drops = self._drops()

    def work(self):
        ingest(self.box.lake, "a", [str(self.incoming)], "d2")
        land_inbox(self.box.lake, "b")
        return self.box.build()

    def inject(self, kind, at):
        """Run the work with one fault, check the lake, run it again and check the result. False past the last step."""
        shutil.rmtree(self.box.folder)
        shutil.copytree(self.folder / "before", self.box.folder)
        status = self._in_child(Injector(kind, at))
        if status == _NOT_REACHED:
            return False
        where = f"{kind} at operation {at}"
        assert status in ((-signal.SIGKILL,) if kind == "kill" else (_FINISHED, _REFUSED)), f"{where}: no clear error"
        numbers = self.box.lake.published.numbers("web")
        assert [self.box.rows(f"web@{n}") for n in numbers] == [self.first, self.second][: max(1, len(numbers))], where
        again = self.work()
        assert (again.name, again.fingerprint, again.shards) == (
            "web@2",
            self.expected.fingerprint,
            self.expected.shards,
        ), where
        assert self._drops() == self.drops, where
        for ref in ("web@1", "web@2"):
            assert self.box.cli("verify", ref).status == 0, where
        return True

    def _drops(self):
        return [
            (d.source, d.name, d.digest) for drops in drops_by_source(self.box.lake.catalog).values() for d in drops
        ]

    def _in_child(self, injector):
        if child := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        status = _CRASHED
        try:
            injector.install()
            self.work()
            status = _FINISHED if injector.is_reached else _NOT_REACHED
        except LakeError:
            status = _REFUSED
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
