"""Each writer's own key."""

import json
import shutil
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from lake_core.base import clock
from lake_core.history import index
from lake_core.history.entries import Entry, Fact, entry_key, replicas
from lake_core.history.keys import Signer
from lake_format.envelope import Envelope, SignatureError
from lake_reader import open_version
from tests.support.erasing import erase, train
from tests.support.lakes import articles, cli
from tests.support.team import first_checkout


def publish(box, seed):
    box.land("news", articles(2, seed=seed), f"e{seed}")
    return box.ok("build", "--json").json[0]["version"]


def public_key(box):
    return box.ok("attest", "--public-key-only").out


def test_the_history_receipts_and_exports_name_the_people(admin, one, two, tmp_path):
    publish(one, 1)
    two.ok("export", "web", tmp_path / "out", "--format", "jsonl", "--workers", 1)
    receipt = erase(admin, url="https://site3.example/")
    assert (receipt["requested_by"], receipt["exports"][0]["exported_by"]) == ("admin", "two")
    log = admin.log()
    assert {("admin", "enrol", "one"), ("one", "land", "news/e1"), ("one", "publish", "web@2")} <= set(log)
    assert [
        (person["name"], person["admin"], person["yours"]) for person in two.ok("key", "--json").json["people"]
    ] == [
        ("admin", True, False),
        ("one", False, False),
        ("two", False, True),
    ]
    assert len({box.lake.key_path.read_bytes() for box in (admin, one, two)}) == 3


def test_a_missing_or_unenrolled_key_is_refused_before_any_work_and_doctor_finds_it(admin, one, tmp_path):
    new = admin.clone("new")
    (tmp_path / "a.txt").write_text("text")
    for cause in ("is missing", "is not enrolled"):
        for command in (["build"], ["gc", "--yes"], ["ingest", "news", tmp_path / "a.txt"]):
            said = new.refused(*command)
            assert cause in said and "lake key --new" in said and "--replace" not in said
        [failed] = [check for check in json_of(new.run("doctor", "--json"))["checks"] if not check["ok"]]
        assert failed["name"] == "key" and cause in failed["detail"]
        new.ok("key", "--new")
    assert "is one's" in one.ok("doctor").out and one.ok("verify", "web") and one.ok("log", "--check")


def json_of(result):
    return json.loads(result.out)


def test_only_an_admin_enrols_and_revokes(admin, one, two):
    pem = admin.clone("new").ok("key", "--new").out
    assert "Ask admin" in one.refused("key", "--enrol", "new", "--public-key", pem)
    assert "Only an admin" in one.refused("key", "--enrol", "one", "--admin")
    assert "Only an admin" in one.refused("key", "--revoke", "two")
    assert "your own key" in admin.refused("key", "--revoke", "admin")
    assert "--revoke one" in admin.refused("key", "--enrol", "one", "--public-key", pem)
    assert "--public-key" in admin.refused("key", "--enrol", "new")
    assert "cannot name" in admin.refused("key", "--enrol", "new@example.org", "--public-key", pem)
    admin.ok("key", "--revoke", "one")
    assert "was revoked" in one.refused("build") and publish(two, 1) == "web@2"


def test_readers_and_auditors_need_one_public_key_whoever_writes(admin, one, tmp_path):
    pem = public_key(admin)
    second_admin = admin.enrol("deputy", "--admin")
    third = second_admin.enrol("third")
    versions = [publish(one, 1), publish(third, 2)]
    one.ok("key", "--rotate")
    versions.append(publish(one, 3))
    admin.ok("key", "--revoke", "deputy")
    admin.ok("key", "--revoke", "one")
    versions.append(publish(third, 4))
    assert public_key(third) == pem
    for version in versions:
        assert open_version(version, admin.folder, public_key=pem).name == version
        third.ok("verify", version, "--public-key", pem)
    train(third, "web", "tiny")
    third.ok("attest", "tiny", "-o", tmp_path / "tiny.json")
    assert cli("attest", "--check", tmp_path / "tiny.json", "--public-key", pem, "--json").json["ok"]
    admin.ok("log", "--against", tmp_path / "tiny.json")
    assert admin.ok("verify", "--all") and third.ok("reproduce", "web")

    revoked = one.lake.history.key_file.present()[0]
    store, key = admin.lake.zones.published, "web/manifests/000005.sig"
    store.write(key, revoked.sign(replace(Envelope.parse(store.read(key)), signatures=())).to_json())
    with pytest.raises(SignatureError):
        open_version("web@5", admin.folder, public_key=pem)


def test_the_lake_goes_on_when_its_first_admin_leaves(admin, one):
    deputy, old = admin.enrol("deputy", "--admin"), public_key(admin)
    assert "new public key" in deputy.ok("key", "--revoke", "admin").err
    version = publish(one, 1)
    for pem in (old, public_key(one)):
        assert open_version(version, one.folder, public_key=pem) and one.ok("verify", "web@1", "--public-key", pem)
    deputy.ok("key", "--rotate")
    assert open_version(publish(one, 2), one.folder, public_key=public_key(one))


def test_replacing_a_key_locks_nobody_out(admin, one, two):
    one.lake.key_path.unlink()
    assert "lake key --new" in one.refused("key", "--replace")
    one.ok("key", "--replace", "--admin")
    assert publish(two, 1) == "web@2" and publish(admin, 2) == "web@3"
    checked = admin.run("log", "--check")
    assert checked.status == 1 and "lake key --replace" in checked.out
    admin.ok("key", "--revoke", one.ok("key", "--json").json["id"])
    assert "a lost key was replaced" in admin.ok("log", "--check").out and "was revoked" in one.refused("build")


def test_where_one_key_was_copied_to_all_replacing_it_leaves_it_working(admin):
    stranger = admin.clone("stranger")
    assert "--revoke" in stranger.ok("key", "--replace").err
    assert publish(admin, 1) == "web@2"


@pytest.mark.parametrize("forged", ["enrol", "policy", "another name", "the admin's key"])
def test_an_entry_that_a_writer_may_not_make_fails_the_check(admin, one, forged):
    history, stranger = one.lake.history, Signer(Ed25519PrivateKey.generate()).public.raw.hex()
    head = history.head()
    fact = {
        "enrol": Fact("enrol", "friend", {"key": stranger, "admin": True}),
        "policy": Fact("settings", "2", {"number": 2, "policy": "other", "changed": []}),
        "another name": Fact("train-filter"),
        "the admin's key": Fact("rotate-key", "", {"new_key": head.public_key}),
    }[forged]
    signer, by = history.signer(head), "admin" if forged == "another name" else "one"
    data = signer.sign(Entry.unsigned(head.number + 1, head.sha256, clock.now(), by, signer.public, fact)).to_json()
    for store in replicas(history.zones):
        store.write(entry_key(head.number + 1), data)
    with history.catalog.write() as connection:
        index.take_in(connection, Entry.parse(data))
    checked = admin.run("log", "--check")
    assert checked.status == 1 and f"Entry {head.number + 1} " in checked.out


def test_another_history_that_enrols_the_same_key_is_not_signed(admin, one, tmp_path):
    pem = admin.ok("key", "--new").out
    shutil.rmtree(tmp_path / "store")
    (tmp_path / "catalog.db").unlink()
    first_checkout(tmp_path / "forger").ok("key", "--enrol", "admin", "--public-key", pem)
    assert "it was rewritten" in admin.refused("gc", "--yes") and admin.run("log", "--check").status == 1


def test_a_colleague_finishes_an_entry_whose_writer_died_and_rebuilds_the_catalog(admin, one, two, monkeypatch):
    one.land("news", articles(2, seed=1), "d2")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("lake_core.history.log.sign_versions", lambda *_: 1 / 0)
        one.build()
    two.ok("build")
    assert ("one", "publish", "web@2") in two.log()
    admin.lake.catalog.file.unlink()
    admin.lake.zones.published.delete("keys.json")
    two.ok("repair", "--yes")
    assert admin.ok("verify", "--all") and open_version("web", one.folder, public_key=public_key(one)).name == "web@2"
    assert "Only an admin" in two.refused("key", "--revoke", "one")
