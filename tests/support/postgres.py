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

from tests.support import missing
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
            _wait_for(server, process, log)
            yield server
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()


@contextlib.contextmanager
def running_pgbouncer(upstream):
    """With its defaults, in session mode."""
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        missing("PgBouncer is not installed: run scripts/install-services")
    server = Postgres(free_port())
    with tempfile.TemporaryDirectory(prefix="pgbouncer-") as folder, open(Path(folder, "log"), "wb") as log:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text(f'"{server.user}" "{server.password}"\n')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={upstream.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {server.port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        process = subprocess.Popen([program, "pgbouncer.ini"], cwd=folder, stdout=log, stderr=log, user=user)
        try:
            _wait_for(server, process, log)
            yield server
        finally:
            process.kill()
            process.wait()


def _wait_for(server, process, log):
    import psycopg2

    deadline = time.monotonic() + 90
    while True:
        with contextlib.suppress(psycopg2.OperationalError):
            server.execute("SELECT 1")
            return
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"{process.args[0]} did not start:\n{Path(log.name).read_text()}")
        time.sleep(0.1)
