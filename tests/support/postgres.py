"""A PostgreSQL server on loopback."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from tests.support.minio import free_port


@dataclass(frozen=True)
class Postgres:
    port: int
    user: str = "lake"
    password: str = "catalog-secret@1"

    def url(self, database):
        return f"postgresql://{self.user}:{quote(self.password)}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement, database="postgres"):
        import psycopg2

        with contextlib.closing(psycopg2.connect(self.url(database))) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        """Its name."""
        name = f"lake_{uuid.uuid4().hex[:12]}"
        self.execute(f"CREATE DATABASE {name}")
        return name


def find_postgres():
    """The folder of the server's programs. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


@contextlib.contextmanager
def running_postgres():
    import psycopg2

    programs, server = find_postgres(), Postgres(free_port())
    # It refuses to run as root, and another user cannot enter pytest's folders.
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder, open(Path(folder, "log"), "wb") as log:
        options = {"cwd": folder, "stdout": log, "stderr": log, "process_group": 0}
        Path(folder, "password").write_text(server.password)
        if os.geteuid() == 0:
            options["user"] = "nobody"
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, "nobody")
        setup = ["-U", server.user, "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--locale=C", "-N"]
        subprocess.run([programs / "initdb", "-D", "data", *setup], check=True, **options)
        settings = ["-h", "127.0.0.1", "-p", str(server.port), "-k", "", "-F"]
        process = subprocess.Popen([programs / "postgres", "-D", "data", *settings], **options)
        try:
            deadline = time.monotonic() + 90
            while True:
                with contextlib.suppress(psycopg2.OperationalError):
                    server.execute("SELECT 1")
                    break
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"PostgreSQL did not start:\n{Path(log.name).read_text()}")
                time.sleep(0.1)
            yield server
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()
