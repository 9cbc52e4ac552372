"""Emulators of Google Cloud Storage and Azure on loopback, and a place on each kind of storage.

Import `gcs`, `azurite` and `place` beside MinIO's fixtures. No client here or in the lake looks for default
credentials: Google's is anonymous with STORAGE_EMULATOR_HOST, and Azure's has a connection string.
"""

import base64
import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from dataclasses import dataclass

import pytest

from tests.support import ROOT, missing, need_module
from tests.support.minio import free_port

CLOUDS = ["s3", "gs", "az"]
AZURITE = ROOT / ".services/azurite/node_modules/azurite/dist/src/blob/main.js"


@dataclass(frozen=True)
class Gcs:
    port: int

    @property
    def environment(self):
        return {"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{self.port}"}

    def client(self):
        from google.auth.credentials import AnonymousCredentials
        from google.cloud.storage import Client

        return Client("tests", AnonymousCredentials(), client_options={"api_endpoint": f"http://127.0.0.1:{self.port}"})

    def new_bucket(self, versioned=False, soft_delete_days=0, denied=()):
        """Its URL."""
        name = f"lake-{uuid.uuid4().hex[:12]}"
        settings = {"name": name, "versioning": {"enabled": versioned}, "denied": denied}
        settings["softDeletePolicy"] = {"retentionDurationSeconds": str(86400 * soft_delete_days)}
        url, headers = f"http://127.0.0.1:{self.port}/storage/v1/b", {"Content-Type": "application/json"}
        urllib.request.urlopen(urllib.request.Request(url, json.dumps(settings).encode(), headers)).close()
        return f"gs://{name}"


@dataclass(frozen=True)
class Azurite:
    port: int
    account: str = "laketests"
    key: str = base64.b64encode(b"lake-tests-secret").decode()

    @property
    def endpoint(self):
        return f"BlobEndpoint=http://127.0.0.1:{self.port}/{self.account}"

    @property
    def environment(self):
        return {"AZURE_STORAGE_CONNECTION_STRING": f"AccountName={self.account};AccountKey={self.key};{self.endpoint}"}

    def client(self):
        from azure.storage.blob import BlobServiceClient

        return BlobServiceClient.from_connection_string(*self.environment.values())

    def new_bucket(self):
        """Its URL."""
        name = f"lake-{uuid.uuid4().hex[:12]}"
        self.client().create_container(name)
        return f"az://{name}"


def has_azurite():
    return AZURITE.exists() and find_node()


def find_node():
    folders = [str(ROOT / ".services/node/bin"), os.environ.get("PATH", "")]
    return shutil.which("node", path=os.pathsep.join(folders))


@contextlib.contextmanager
def running_gcs(folder):
    server = Gcs(free_port())
    with _serving(
        [sys.executable, "-m", "tests.support.gcs_server", str(server.port)], server.port, folder / "gcs.log"
    ):
        yield server


@contextlib.contextmanager
def running_azurite(folder):
    server = Azurite(free_port())
    command = [find_node(), AZURITE, "--blobHost", "127.0.0.1", "--blobPort", str(server.port), "--silent"]
    command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
    with _serving(command, server.port, folder / "azurite.log", AZURITE_ACCOUNTS=f"{server.account}:{server.key}"):
        yield server


@contextlib.contextmanager
def _serving(command, port, log, **variables):
    with open(log, "wb") as file:
        environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
        process = subprocess.Popen(command, cwd=log.parent, env=environment, stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + 90
        while not _listens(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{log.stem} did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield
    finally:
        process.kill()
        process.wait()


def _listens(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 5):
        return True
    return False


@pytest.fixture(scope="session")
def gcs(tmp_path_factory):
    need_module("gcp_storage_emulator")
    need_module("google.cloud.storage")
    with running_gcs(tmp_path_factory.mktemp("gcs")) as server:
        yield server


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    need_module("azure.storage.blob")
    if not has_azurite():
        missing("azurite or node is not installed: run scripts/install-services")
    with running_azurite(tmp_path_factory.mktemp("azurite")) as server:
        yield server


@pytest.fixture
def place(request, monkeypatch, tmp_path):
    """`place(scheme)` gives the URL of an empty bucket and sets the variables that reach it, or a folder for `file`."""

    def new(scheme, **options):
        if scheme == "file":
            return str(tmp_path / f"place-{uuid.uuid4().hex[:8]}")
        server = request.getfixturevalue({"s3": "minio", "gs": "gcs", "az": "azurite"}[scheme])
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        return server.new_bucket(**options)

    return new
