"""Who may write to the lake, as its history says: each key, whose it is, and whether that person is an admin."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from lake_core.history.entries import Entry
from lake_format.envelope import PublicKey


@dataclass(frozen=True)
class Person:
    name: str | None  # None for a key that nobody enrolled: the lake's first, or one in place of a lost key
    admin: bool


@dataclass(frozen=True)
class People:
    keys: Mapping[PublicKey, Person]
    public_key: PublicKey  # the admin's that readers and auditors are given. It vouches for the others
    policy: str = ""  # stands for the policy of record
    settings: int = 0  # the number of the newest settings of record

    @classmethod
    def alone(cls, key: PublicKey) -> "People":
        return cls({key: Person(None, admin=True)}, key)

    @classmethod
    def from_json(cls, public_key: str, values: Mapping[str, Any] | None) -> "People":
        if values is None:
            return cls.alone(_key(public_key))
        keys = {_key(raw): Person(*rest) for raw, *rest in values["keys"]}
        return cls(keys, _key(public_key), values["policy"], values["settings"])

    def to_json(self) -> dict[str, Any] | None:
        if self == People.alone(self.public_key):
            return None
        keys = [[key.raw.hex(), one.name, one.admin] for key, one in self.keys.items()]
        return {"keys": keys, "policy": self.policy, "settings": self.settings}

    @property
    def is_team(self) -> bool:
        people = self.keys.values()
        return sum(one.name is not None for one in people) > 1 or not all(one.admin for one in people)

    @property
    def admins(self) -> str:
        """For a message."""
        return ", ".join(one.name or f"the key {key.id}" for key, one in self.keys.items() if one.admin)

    def find(self, name_or_id: str) -> PublicKey | None:
        return next((key for key, one in self.keys.items() if name_or_id in (one.name, key.id)), None)

    def may_sign(self, entry: Entry) -> bool:
        action, details, person = entry.fact.action, entry.fact.details, self.keys.get(entry.key)
        if action == "replace-key":  # nobody vouches for it, and the history shows the break
            return True
        if person is None or person.name not in (None, entry.by):
            return False
        if action == "rotate-key":
            return _key(details["new_key"]) not in self.keys
        changes_policy = action == "settings" and details["policy"] != self.policy
        return person.admin or not (changes_policy or action in ("enrol", "revoke"))

    def after(self, entry: Entry) -> "People":
        action, details, signer = entry.fact.action, entry.fact.details, entry.key
        if action == "replace-key":
            kept = {} if "old_key" in details else self.keys  # in format 2, it shut out the one key that there was
            return replace(self, keys={**kept, signer: Person(None, admin=True)}, public_key=signer)
        if signer not in self.keys:  # the entry that brought it in is lost
            if self.is_team:
                return replace(self, keys={**self.keys, signer: Person(entry.by, admin=False)}).after(entry)
            return replace(self, keys={signer: Person(None, admin=True)}, public_key=signer).after(entry)
        if action == "settings":
            return replace(self, policy=details["policy"], settings=details["number"])
        keys, public_key = dict(self.keys), self.public_key
        if action == "rotate-key":
            keys[_key(details["new_key"])] = keys.pop(signer)
            public_key = _key(details["new_key"]) if signer == public_key else public_key
        elif action == "enrol":
            keys[_key(details["key"])] = Person(entry.fact.subject, details["admin"])
        elif action == "revoke":
            keys.pop(_key(details["key"]), None)
        else:
            return self
        return replace(self, keys=keys, public_key=signer if details.get("is_public_key") else public_key)


def people_after(before: People | None, entry: Entry) -> People:
    return (before or People.alone(entry.key)).after(entry)


def _key(text: str) -> PublicKey:
    return PublicKey(bytes.fromhex(text))
