"""Someone who can write to storage and the catalog, and knows every plain hash, but does not hold the key."""

import base64
import json
import shutil
from dataclasses import fields, replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from lake_core.base.keys import sha256_of
from lake_core.catalog import tables
from lake_core.history.entries import Entry, entry_key, replicas
from lake_core.history.keys import Signer
from lake_core.publishing.recipe import read_recipe
from lake_core.runtime.chunks import read_output, write_ledger
from lake_format.envelope import SignatureError
from lake_format.fingerprint import fingerprint
from lake_format.manifest import Manifest
from lake_format.published import index_key, manifest_key, shard_key
from lake_format.shard import encode_shard
from lake_reader import open_version, training_run
from tests.support import need_module
from tests.support.erasing import MARKER, SHAPE, erase, problems, train
from tests.support.lakes import Sandbox, articles, cli

pytestmark = pytest.mark.slow

KEY = manifest_key("web", 1)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("signed") / "lake").configure({"news": {"license": "CC-BY-NC-4.0"}})
    box.land("news", [*articles(6), "Junk.", f"{MARKER} {articles(1, seed=1)[0]}"])
    box.build()
    train(box, "web@1", "tiny")
    (box.folder / "public.pem").write_text(box.cli("attest", "--public-key-only").out)
    assert box.cli("attest", "tiny", "-o", box.folder / "tiny.json").status == 0
    return box


@pytest.fixture
def box(made, tmp_path):
    box = Sandbox.at(shutil.copytree(made.folder, tmp_path / "lake"))
    assert problems(box, "web@1") == []
    return box


def put_manifest(box, data):
    """With its copy, and its hash in the catalog."""
    lake = box.lake
    lake.zones.published.write(KEY, data)
    lake.zones.published_copies.write(KEY, data)
    with lake.catalog.write() as connection:
        this = tables.hashes.c.path == f"published/{KEY}"
        connection.execute(tables.hashes.update().where(this), {"sha256": sha256_of(data)})


def assert_caught(box):
    assert box.cli("verify", "web").status == box.cli("reproduce", "web").status == 1


def other(value):
    if isinstance(value, dict | list):
        return value | {"x": {}} if isinstance(value, dict) else value[:-1] or [1]
    return value + 1 if isinstance(value, int) else f"{value}x"


def test_every_field_of_a_manifest(box):
    values = json.loads(box.lake.zones.published.read(KEY))
    assert values.keys() == {field.name for field in fields(Manifest)}
    licensed = [values["sources"][0] | {"license": "MIT"}]
    for change in [*({name: other(value)} for name, value in values.items()), {"sources": licensed}]:
        put_manifest(box, json.dumps(values | change).encode())
        assert box.cli("verify", "web@1").status == 1, change
    assert_caught(box)
    with pytest.raises(SignatureError, match="has changed since it was signed"):
        open_version("web", box.folder, public_key=box.folder / "public.pem")
    assert open_version("web", box.folder).manifest.sources[0].license == "MIT"


def test_a_shards_text_with_all_its_hashes(box):
    store, manifest = box.lake.zones.published, box.lake.published.manifest("web@1")
    rows = pq.read_table(store.local_path(shard_key("web", manifest.shards[0].sha256)))
    forged = encode_shard(rows.set_column(rows.schema.get_field_index("text"), "text", [["Forged."] * len(rows)]), 2)
    store.write(shard_key("web", forged.entry.sha256), forged.data)
    store.write(index_key("web", forged.entry.index), forged.index)
    shards = (forged.entry,)
    put_manifest(
        box, replace(manifest, shards=shards, bytes=forged.entry.bytes, fingerprint=fingerprint(shards)).to_json()
    )
    assert set(box.texts()) == {"Forged."}
    assert any("not the file that the history records" in problem for problem in problems(box, "web@1"))
    assert_caught(box)


def test_a_ledger_with_its_checksums(box):
    store = box.lake.zones.curated
    [chunk] = read_recipe(store, box.lake.published.manifest("web@1")).sources[0].chunks()
    table = read_output(store, chunk.path(chunk.top))
    reasons = pa.array([reason and "selected:where" for reason in table["reason"].to_pylist()])
    write_ledger(store, chunk.path(chunk.top), table.set_column(2, "reason", reasons))
    assert_caught(box)
    assert box.cli("repair", "--yes").status == box.cli("verify", "web").status == 0


@pytest.mark.parametrize("number", [1, 2, 3, 4])
@pytest.mark.parametrize("how", ["edit", "remove", "sign again"])
def test_an_entry_in_every_zone(box, how, number):
    forger, previous, lake = Signer(Ed25519PrivateKey.generate()), None, box.lake
    for entry in list(lake.history.entries())[number - 1 : None if how == "sign again" else number]:
        envelope = Entry.unsigned(
            entry.number, previous or entry.previous, entry.time, "other", forger.public, entry.fact
        )
        previous = sha256_of(envelope.payload)
        edited = replace(entry.envelope, payload=entry.envelope.payload.replace(b'"by":"', b'"by":"x'))
        data = (forger.sign(envelope) if how == "sign again" else edited).to_json()
        for store in replicas(lake.zones):
            store.delete(entry_key(entry.number)) if how == "remove" else store.write(entry_key(entry.number), data)
        if how == "sign again":
            with lake.catalog.write() as connection:
                connection.execute(
                    tables.history_head.update(), {"sha256": previous, "public_key": forger.public.raw.hex()}
                )
    assert box.cli("verify", "web").status == box.cli("log", "--check").status == 1


def test_a_lake_cannot_pass_for_one_that_has_no_history_yet(box):
    for store in replicas(box.lake.zones):
        store.delete_folder(".lake/history")
    with box.lake.catalog.write() as connection:
        connection.execute(tables.history_head.delete())
    assert box.cli("verify", "web").status == 1


def test_a_log_cut_short_is_caught_against_an_attestation(box):
    check = ("log", "--check", "--against", box.folder / "tiny.json")
    assert box.cli(*check).status == 0
    for store in replicas(box.lake.zones):
        store.delete(entry_key(box.lake.history.head().number))
    (box.folder / "catalog.db").unlink()
    assert box.cli("repair", "--yes").status == box.cli("log", "--check").status == 0
    result = box.cli(*check)
    assert result.status == 1 and "cut short or rewritten" in result.out


def test_an_attestation_is_checked_with_no_lake_and_by_another_library(box, tmp_path):
    need_module("securesystemslib")
    from cryptography.hazmat.primitives.serialization import load_pem_public_key
    from securesystemslib.dsse import Envelope
    from securesystemslib.exceptions import VerificationError
    from securesystemslib.signer import SSlibKey

    erase(box, containing=MARKER)
    (weights := tmp_path / "model.bin").write_bytes(b"weights")
    file, pem, manifest = tmp_path / "tiny.json", box.folder / "public.pem", box.lake.published.manifest("web@1")
    assert box.cli("attest", "tiny", "-o", file, "--weights", weights).status == 0
    check = ("--lake", tmp_path / "nowhere", "attest", "--check", file, "--public-key", pem)
    statement = cli(*check, "--json").json["statement"]
    [version], [erasure], [run] = (statement["predicate"][key] for key in ("versions", "erasures", "runs"))
    assert (version["fingerprint"], version["replaced_by"]) == (manifest.fingerprint, "web@2")
    assert [(source["name"], source["license"]) for source in version["sources"]] == [("news", "CC-BY-NC-4.0")]
    assert (erasure["held_by"], run["streams"][0]["stop"]) == (["web@1"], 1)
    assert statement["subject"][1] == {"name": "model.bin", "digest": {"sha256": sha256_of(b"weights")}}
    assert MARKER not in json.dumps(statement) + box.cli("log", "--json").out

    values = json.loads(file.read_text())
    key = SSlibKey.from_crypto(load_pem_public_key(pem.read_bytes()), keyid=values["signatures"][0]["keyid"])
    assert Envelope.from_dict(json.loads(file.read_text())).verify([key], 1)
    values["payload"] = base64.b64encode(base64.b64decode(values["payload"]).replace(b"-NC", b"")).decode()
    file.write_text(json.dumps(values))
    with pytest.raises(VerificationError):
        Envelope.from_dict(values).verify([key], 1)
    assert cli(*check).status == 1


def test_an_attestation_takes_nothing_from_the_catalog(box, tmp_path):
    with box.lake.catalog.write() as connection:
        connection.execute(tables.uses.delete())
    box.cli("attest", "tiny", "-o", tmp_path / "a.json")
    said = cli("attest", "--check", tmp_path / "a.json", "--public-key", box.folder / "public.pem", "--json").json
    assert [one["version"] for one in said["statement"]["predicate"]["versions"]] == ["web@1"]


def test_a_rotated_key_is_vouched_for_and_a_replaced_one_is_not(box):
    first = box.folder / "public.pem"
    assert (box.lake.key_path.stat().st_mode & 0o777, box.cli("key", "--replace").status) == (0o600, 2)
    second = box.cli("key", "--rotate", "--json").json["pem"]
    box.land("news", articles(1, seed=5), "d2")
    box.build()
    assert box.cli("verify", "web@2", "--public-key", first).status == 0
    for ref, key in (("web@1", first), ("web@1", second), ("web@2", second)):
        with training_run("signed", box.folder, public_key=key) as run:
            assert next(iter(run.open(ref).tokens(**SHAPE))).shape == (4, 64)
    with pytest.raises(SignatureError, match="not signed by the key"):
        open_version("web@2", box.folder, public_key=first)

    box.lake.key_path.unlink()
    assert "lake key --replace" in box.cli("withdraw", "web@1", "--reason", "old").err
    assert box.cli("repair").status == 1
    assert box.cli("key", "--replace").status == box.cli("withdraw", "web@1", "--reason", "old").status == 0
    assert "a lost key was replaced" in box.cli("log", "--check").out
    assert (box.cli("verify", "web").status, box.cli("verify", "web", "--public-key", first).status) == (0, 1)
