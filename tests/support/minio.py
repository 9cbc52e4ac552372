"""A MinIO server on loopback. Import `minio` and `bucket` into a test module or a conftest.py to use them."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
import uuid
from dataclasses import dataclass

import pytest

from tests.support import QUIET_ENVIRONMENT, ROOT, missing

KMS_KEY = "lake-key"


@dataclass(frozen=True)
class Minio:
    port: int
    access_key: str = "lake-tests"
    secret_key: str = "lake-tests-secret"

    @property
    def endpoint(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def environment(self):
        keys = {"AWS_ACCESS_KEY_ID": self.access_key, "AWS_SECRET_ACCESS_KEY": self.secret_key}
        return QUIET_ENVIRONMENT | keys | {"AWS_ENDPOINT_URL": self.endpoint}

    def client(self):
        import boto3

        keys = {"aws_access_key_id": self.access_key, "aws_secret_access_key": self.secret_key}
        return boto3.client("s3", endpoint_url=self.endpoint, region_name="us-east-1", **keys)

    def new_bucket(self, versioned=False):
        """Its URL."""
        name, client = f"lake-{uuid.uuid4().hex[:12]}", self.client()
        client.create_bucket(Bucket=name)
        if versioned:
            client.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
        return f"s3://{name}"


class Keys:
    """An agent that keeps a file of credentials, and has the server forget the old ones."""

    def __init__(self, server, file):
        from minio import MinioAdmin
        from minio.credentials import StaticProvider

        own = StaticProvider(server.access_key, server.secret_key)
        self.file, self._admin = file, MinioAdmin(endpoint=f"127.0.0.1:{server.port}", credentials=own, secure=False)

    def issue(self):
        self._user = f"user-{uuid.uuid4().hex[:12]}"
        self._admin.user_add(self._user, "a-secret-key")
        self._admin.policy_set("readwrite", user=self._user)
        self.file.write_text(f"[default]\naws_access_key_id={self._user}\naws_secret_access_key=a-secret-key\n")

    def revoke(self):
        self._admin.user_remove(self._user)


def find_minio():
    return shutil.which("minio", path=os.pathsep.join([str(ROOT / ".services" / "bin"), os.environ.get("PATH", "")]))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def running_minio(folder):
    server = Minio(free_port())
    settings = {"MINIO_ROOT_USER": server.access_key, "MINIO_ROOT_PASSWORD": server.secret_key}
    settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
    settings["MINIO_KMS_SECRET_KEY"] = f"{KMS_KEY}:{'A' * 43}="
    command = [find_minio(), "server", folder / "data", "--address", f"127.0.0.1:{server.port}", "--quiet"]
    with open(folder / "minio.log", "wb") as log:
        process = subprocess.Popen(
            [*command, "--certs-dir", folder / "certs"], env=os.environ | settings, stdout=log, stderr=log
        )
    try:
        deadline = time.monotonic() + 90
        while not _ready(server.port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"MinIO did not start:\n{(folder / 'minio.log').read_text()}")
            time.sleep(0.1)
        yield server
    finally:
        process.kill()
        process.wait()


def _ready(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 5) as connection:
        connection.sendall(b"GET /minio/health/cluster HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        return b" 200 " in connection.recv(64)
    return False


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    if not find_minio():
        missing("minio is not in .services/bin or on PATH")
    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def bucket(minio, monkeypatch):
    """The URL of an empty bucket, with the AWS variables set to reach it."""
    for name, value in minio.environment.items():
        monkeypatch.setenv(name, value)
    return minio.new_bucket()


@pytest.fixture(scope="module")
def identity(minio):
    """Acts, within a `with` block, as a new user who has the policy."""
    from minio import MinioAdmin
    from minio.credentials import StaticProvider

    keys = StaticProvider(minio.access_key, minio.secret_key)
    admin = MinioAdmin(endpoint=f"127.0.0.1:{minio.port}", credentials=keys, secure=False)

    @contextlib.contextmanager
    def acting_with(policy):
        name = f"user-{uuid.uuid4().hex[:12]}"
        admin.user_add(name, f"{name}-secret")
        admin.policy_add(name, policy=policy)
        admin.policy_set(name, user=name)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AWS_ACCESS_KEY_ID", name)
            patch.setenv("AWS_SECRET_ACCESS_KEY", f"{name}-secret")
            yield

    return acting_with


def everything(minio, box):
    """Each version and delete marker in the lake's buckets."""
    listings = [minio.client().list_object_versions(Bucket=b) for b in {store.bucket for _, store in box.lake.zones}]
    return {
        (v["Key"], v["VersionId"]) for one in listings for v in one.get("Versions", []) + one.get("DeleteMarkers", [])
    }
