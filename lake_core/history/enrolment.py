"""Changing who may write: enrolling, revoking, rotating and replacing keys."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from lake_core.history.entries import Fact
from lake_core.history.index import Head
from lake_core.history.keys import Signer
from lake_core.history.log import History, NotAllowedError
from lake_core.history.people import Person
from lake_core.history.signatures import sign_versions
from lake_format.certificates import (
    KEYS_FILE,
    certificate_for,
    decode_certificates,
    encode_certificates,
    vouched_for,
)
from lake_format.envelope import Envelope, PublicKey
from lake_format.errors import UsageError
from lake_format.names import check_name, did_you_mean

_PATH = f"published/{KEYS_FILE}"


def enrol(history: History, name: str, key: PublicKey | None, *, admin: bool) -> PublicKey:
    """With no `key`, it gives the caller's own a name. Enrolling a key again changes its name or its role."""
    check_name(name, "person")
    with history.locked() as head:
        people, signer = head.people, history.signer(head)
        history.require_admin("enrol a key")
        own_name = people.keys[signer.public].name
        if key is None and own_name not in (None, name):
            raise UsageError(f"Your own key is enrolled as {own_name}. Give {name}'s with --public-key FILE.")
        key = key or signer.public
        if key != signer.public and own_name is None:
            raise UsageError("Your own key has no name yet. First run `lake key --enrol YOUR_NAME`.")
        if people.find(name) not in (None, key):
            raise UsageError(f"{name} has another key. Use another name, or first run `lake key --revoke {name}`.")
        if key != signer.public and key in people.keys and people.keys[key].name not in (None, name):
            raise UsageError(f"That key is {people.keys[key].name}'s. Have {name} run `lake key --new`.")
        person = Person(name, admin or key == signer.public)
        if people.keys.get(key) != person:
            fact = Fact("enrol", name, {"key": key.raw.hex(), "admin": person.admin})
            _write(history, head, signer, fact, {**people.keys, key: person}, by=own_name or name)
    return key


def revoke(history: History, name_or_id: str) -> None:
    """What the key has signed stands, and the caller signs those versions too."""
    with history.locked() as head:
        people, signer = head.people, history.signer(head)
        history.require_admin("revoke a key")
        if (key := people.find(name_or_id)) is None:
            names = [one.name or other.id for other, one in people.keys.items()]
            raise UsageError(f"No key is enrolled as `{name_or_id}`.{did_you_mean(name_or_id, names)}")
        if key == signer.public:
            raise UsageError("That is your own key. Have another admin revoke it, or change it with --rotate.")
        _sign_all_versions(history, signer)
        left = {other: person for other, person in people.keys.items() if other != key}
        _write(history, head, signer, Fact("revoke", people.keys[key].name or key.id, {"key": key.raw.hex()}), left)


def rotate(history: History) -> None:
    """The caller's old key signs over to a new one."""
    with history.locked() as head:
        people, old = head.people, history.signer(head)
        new = history.key_file.prepare_next()
        _sign_all_versions(history, new)
        is_public_key = old.public == people.public_key  # after a theft, readers must be able to drop it
        handing_over = {} if is_public_key else {_PATH: encode_certificates(_vouching(history, old, [new.public]))}
        history.write(head, old, Fact("rotate-key", new.public.id, {"new_key": new.public.raw.hex()}), handing_over)
        # Anyone can name a public key. Only an entry that it signs shows that its holder stands by the history.
        others = [key for key in people.keys if key != old.public]
        vouching = {_PATH: encode_certificates(_vouching(history, new, others))} if is_public_key and others else {}
        history.write(history.head(), new, Fact("accept-key", new.public.id), vouching)
        history.key_file.promote()


def replace_lost(history: History, *, as_admin: bool) -> None:
    """A new admin's key that nothing vouches for, so the history shows a break. Every other key goes on working."""
    with history.locked() as head:
        people = head.people
        own = history.key_file.among(people.keys)
        if own and (people.keys[own.public].admin or not as_admin):
            raise UsageError(f"The key is not lost: {history.key_file.path} holds it. Use --rotate.")
        if (people.is_team or people.policy) and not as_admin:
            raise NotAllowedError(
                "This lake has a team or a policy, so a key is not replaced but enrolled. Run `lake key --new > "
                f"NAME.pem`, and have an admin enrol that file: {people.admins}. Only if every admin's key is lost, "
                "add --admin. The history then fails everyone else's check until they accept it."
            )
        new = history.key_file.prepare_next()
        _sign_all_versions(history, new)
        vouching = {_PATH: encode_certificates(_vouching(history, new, people.keys))} if people.is_team else {}
        history.write(head, new, Fact("replace-key", new.public.id), vouching)
        history.key_file.promote()


def _write(
    history: History, head: Head, signer: Signer, fact: Fact, keys: Mapping[PublicKey, Person], by: str | None = None
) -> None:
    """An admin's entry, after which these are the keys."""
    others = [key for key in keys if key != signer.public]
    certificates = [one for one in _vouching(history, signer, others) if PublicKey(one.payload) in keys]
    public_key = head.people.public_key
    is_admins = public_key in keys and keys[public_key].admin
    if not is_admins or keys.keys() - vouched_for([public_key], certificates):
        fact = replace(fact, details={**fact.details, "is_public_key": True})
    history.write(head, signer, fact, {_PATH: encode_certificates(certificates)}, by)


def _vouching(history: History, signer: Signer, keys: Collection[PublicKey]) -> list[Envelope]:
    """The stored certificates, with the signer's for these keys."""
    is_stored = history.hashes([_PATH]) and _PATH not in history.given_up()
    stored = decode_certificates(history.read(_PATH)) if is_stored else []
    by_key = {PublicKey(one.payload): one for one in stored}
    return list((by_key | {key: signer.sign(by_key.get(key) or certificate_for(key)) for key in keys}).values())


def _sign_all_versions(history: History, signer: Signer) -> None:
    for entry in history.entries():
        sign_versions(history.zones.published, signer, entry)
