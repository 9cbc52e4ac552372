"""What is particular to Google Cloud Storage and Azure."""

import gzip
import sys
import traceback
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from lake_format.errors import AccessDeniedError, CredentialsError, MissingExtraError, StorageError, UsageError
from lake_format.storage import azure_account, clients, open_store
from lake_format.storage.azure import AzureStore
from tests.support import need_module
from tests.support.proxy import FAULTS, FaultyProxy

both = pytest.mark.parametrize("scheme", ["gs", "az"])


@pytest.fixture(autouse=True)
def _small_parts_and_no_variables(monkeypatch):
    monkeypatch.setattr("lake_format.storage.bucket.PART_BYTES", 1 << 20)
    monkeypatch.setattr(clients, "_clients", {})
    for name in azure_account.VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def proxied(scheme, place, request, monkeypatch):
    store, server = open_store(place(scheme)), request.getfixturevalue("gcs" if scheme == "gs" else "azurite")
    with FaultyProxy(server.port) as proxy:
        for name, value in replace(server, port=proxy.server_port).environment.items():
            monkeypatch.setenv(name, value)
        yield store, proxy


@both
@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_request_is_made_again(proxied, fault):
    (store, proxy), data = proxied, bytes(range(256)) * 99
    proxy.script.extend([fault, None] * 4)
    store.write("key", data)
    assert store.read("key") == data and store.read_range("key", 5, 900) == data[5:905]
    assert [entry.key for entry in store.list()] == ["key"]
    assert proxy.injected[fault] == 4


@both
def test_a_failed_part_is_sent_again(proxied):
    (store, proxy), data = proxied, bytes(range(251)) * 9000
    proxy.script.extend([None, "503", None, "reset"])
    assert store.create("key", data) and store.read("key") == data and proxy.injected.total() == 2


@both
def test_a_creator_whose_answer_was_lost_knows_whether_it_won(proxied):
    store, proxy = proxied
    proxy.script.append("lost")
    assert store.create("key", b"same")
    proxy.script.append("lost")
    assert not store.create("key", b"same")


@both
def test_failures_name_the_place_and_the_fix(proxied):
    store, proxy = proxied
    absent = replace(store, bucket="absent")
    for attempt in (absent.read, absent.delete, lambda key: absent.write(key, b"")):
        with pytest.raises(StorageError, match=r"absent.*/key: the bucket does not exist"):
            attempt("key")
    proxy.script.extend(["503"] * 99)
    with pytest.raises(StorageError, match=r"key: .* kept failing for 0.2 s"):
        replace(store, patience=0.2).read("key")


@both
def test_an_object_replaced_while_open_is_not_mixed_up(scheme, place):
    store = open_store(place(scheme))
    store.write("key", b"old")
    with store.open("key") as file, pytest.raises(StorageError, match="replaced meanwhile"):
        store.write("key", b"new")
        file.read()


@both
def test_what_other_tools_upload_is_read_as_it_is_stored(scheme, place, gcs, azurite):
    store, packed = open_store(place(scheme)), gzip.compress(b"text " * 100)
    if scheme == "gs":
        bucket = gcs.client().bucket(store.bucket)
        bucket.blob("folder/").upload_from_string(b"")
        blob = bucket.blob("folder/a.gz")
        blob.content_encoding = "gzip"
        blob.upload_from_string(packed)
    else:
        from azure.storage.blob import ContentSettings

        container = azurite.client().get_container_client(store.bucket)
        container.upload_blob("folder", b"", metadata={"hdi_isfolder": "true"})
        container.upload_blob("folder/a.gz", packed, content_settings=ContentSettings(content_encoding="gzip"))
    assert [(entry.key, entry.size) for entry in store.list()] == [("folder/a.gz", len(packed))]
    assert store.read("folder/a.gz") == packed and store.read_range("folder/a.gz", 3, 9) == packed[3:12]
    assert list(store.folders()) == ["folder"] and not store.exists("folder")


@pytest.mark.parametrize(
    ("url", "module"), [("gs://lake", "google.cloud.storage"), ("az://lake", "azure.storage.blob")]
)
def test_a_missing_extra_is_named(url, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT", "mine")
    store = open_store(url)
    with pytest.raises(MissingExtraError, match=f"`{store.cloud}` extra. Run: pip install"):
        store.read("key")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("gs://me:hunter2@bucket", "gs://bucket/prefix"),
        ("gs://", "gs://bucket/prefix"),
        ("az://Lake", "lower case"),
        ("az://lake/x", "AZURE_STORAGE_ACCOUNT"),
        ("abfss://lake@mine.dfs.example.com/x", "abfss://container@account"),
        ("abfss://lake@mine.dfs.core.windows.net/x?sv=1&sig=hunter2", "Credentials go"),
        ("ftp://lake", "s3://, gs://, az://, abfss://"),
    ],
)
def test_a_bad_location_is_explained_and_not_repeated(url, words):
    with pytest.raises(UsageError, match=words) as refused:
        open_store(url)
    assert "hunter2" not in str(refused.value)


def test_on_google_old_versions_go_too(place, gcs):
    store = open_store(place("gs", versioned=True))
    for key in ("deleted", "deleted2", "kept", "folder/hidden") * 2:
        store.write(key, b"secret")
    store.write("kept", b"new")
    bucket = gcs.client().bucket(store.bucket)
    bucket.delete_blob("folder/hidden")
    assert len(list(bucket.list_blobs(versions=True))) == 9
    store.delete("deleted")
    store.forget_history("kept")
    store.delete_folder("folder")
    left = [(blob.name, blob.size) for blob in bucket.list_blobs(versions=True)]
    assert left == [("deleted2", 6), ("deleted2", 6), ("kept", 3)]


def test_google_copies_an_object_that_is_as_it_was_seen(place):
    source, store = open_store(place("gs")), open_store(place("gs"))
    source.write("a", b"first")
    seen = source.stat("a")
    assert store.copy("b", source, seen) and store.read("b") == b"first"
    source.write("a", b"second")
    assert not store.copy("c", source, seen) and not store.exists("c")


def test_on_google_soft_delete_and_permissions_are_found_out(place):
    assert "7 days" in open_store(place("gs", soft_delete_days=7)).keeps_deleted()
    reader, writer = (open_store(place("gs", denied=no)) for no in (["write", "delete", "inspect"], ["list", "read"]))
    assert (reader.allowed("key"), writer.allowed("key")) == ({"list", "read"}, {"write", "delete"})
    assert "could not be read" in reader.keeps_deleted() and not list(reader.list())
    assert writer.create("key", b"1") and not writer.create("key", b"2") and not writer.shows("key")
    with pytest.raises(AccessDeniedError, match="lake policy"):
        reader.write("key", b"")


def test_google_credentials_that_cannot_be_loaded_are_explained(monkeypatch):
    need_module("google.cloud.storage")
    from google.auth.exceptions import DefaultCredentialsError

    def refuse(**_):
        raise DefaultCredentialsError("none")

    monkeypatch.setattr("google.cloud.storage.Client", refuse)
    with pytest.raises(CredentialsError, match="gcloud auth application-default login"):
        open_store("gs://lake").read("key")


def test_on_azure_snapshots_and_uncommitted_blocks_go_too(place, azurite):
    store = open_store(place("az")).child("zone")
    container = azurite.client().get_container_client(store.bucket)
    for key in ("deleted", "kept"):
        store.write(key, b"secret")
        container.get_blob_client(f"zone/{key}").create_snapshot()
    for name in ("zone/half", "zone2/half"):
        container.get_blob_client(name).stage_block("1", b"secret")
    store.write("kept", b"new")
    store.delete("deleted")
    store.forget_history("kept")
    store.discard_partial_writes()
    left = container.list_blobs(include=["snapshots", "uncommittedblobs"])
    assert [(blob.name, blob.size) for blob in left] == [("zone/kept", 3), ("zone2/half", 0)]


class VersionedContainer:
    """azurite has no versions. This keeps them as Azure documents: a blob's current one cannot be deleted by its id."""

    def __init__(self, **current):
        self.versions, self.current = {(name, id) for name in current for id in "123"}, current

    def listing(self, place, prefix, *include):
        same = {"snapshot": None, "metadata": {}, "size": 1}
        return [
            SimpleNamespace(name=name, version_id=id, is_current_version=self.current.get(name) == id or None, **same)
            for name, id in sorted(self.versions)
            if name.startswith(prefix) and ("versions" in include or self.current.get(name) == id)
        ]

    def delete(self, name, version_id=None, delete_snapshots=None):
        if version_id:
            assert self.current[name] != version_id
            self.versions.remove((name, version_id))
        else:
            self.current[name] = None


def test_on_azure_old_versions_go_too(monkeypatch):
    container = VersionedContainer(a="3", ab="3", kept="3", hidden=None)
    monkeypatch.setattr(AzureStore, "_listing", container.listing)
    monkeypatch.setattr(AzureStore, "_remove", container.delete)
    monkeypatch.setattr(AzureStore, "_connect", None)
    store = open_store("abfss://lake@mine.dfs.core.windows.net")
    store.delete("a")
    store.forget_history("kept")
    store.discard_partial_writes()
    assert container.versions == {("ab", "1"), ("ab", "2"), ("ab", "3"), ("kept", "3")}


def test_on_azure_soft_delete_is_found_out(place, azurite):
    from azure.storage.blob import RetentionPolicy

    store = open_store(place("az"))
    azurite.client().set_service_properties(delete_retention_policy=RetentionPolicy(True, 14))
    try:
        assert "14 days" in store.keeps_deleted()
    finally:
        azurite.client().set_service_properties(delete_retention_policy=RetentionPolicy(False))
    assert store.keeps_deleted() is None


@pytest.mark.parametrize(("letters", "actions"), [("rl", {"read", "list"}), ("w", {"write"}), ("d", {"delete"})])
def test_on_azure_permissions_are_found_out_with_no_change(place, azurite, monkeypatch, letters, actions):
    from azure.storage.blob import generate_container_sas

    store = open_store(place("az"))
    store.write("key", b"x")
    until = datetime.now(UTC) + timedelta(hours=1)
    token = generate_container_sas(azurite.account, store.bucket, azurite.key, permission=letters, expiry=until)
    with monkeypatch.context() as patch:
        patch.setenv("AZURE_STORAGE_CONNECTION_STRING", f"{azurite.endpoint};SharedAccessSignature={token}")
        assert open_store(f"az://{store.bucket}").allowed("key") == actions
    assert [entry.key for entry in store.list()] == ["key"]


def test_a_wrong_azure_key_is_not_shown(place, azurite, monkeypatch):
    store = open_store(place("az"))
    for key in ("aHVudGVyMg==", "hunter2"):
        monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", *replace(azurite, key=key).environment.values())
        with pytest.raises(AccessDeniedError) as denied:
            store.read("key")
        assert key not in "".join(traceback.format_exception(denied.value))
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", "hunter2")
    with pytest.raises(CredentialsError, match="not a connection string"):
        open_store("az://lake")


def test_an_azure_place_has_one_name_and_gets_only_its_own_accounts_key(monkeypatch):
    need_module("azure")
    identity = SimpleNamespace(get_token=None)
    monkeypatch.setattr("azure.identity.DefaultAzureCredential", lambda: identity)
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT", "mine")
    monkeypatch.setenv("AZURE_STORAGE_KEY", "a2V5")
    own = open_store("az://lake/a/")
    assert own.url() == "abfss://lake@mine.dfs.core.windows.net/a" and open_store(own.url()) == own
    assert own.account.connect().credential.account_key == "a2V5"
    other = open_store("abfss://lake@theirs.dfs.core.chinacloudapi.cn").account.connect()  # which sends nothing
    assert (other.url, other.credential) == ("https://theirs.blob.core.chinacloudapi.cn/", identity)
