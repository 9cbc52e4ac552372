"""A writer's private key, which signs their entries of the history. It lies outside the zones."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import orjson
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from lake_format.envelope import Envelope, PublicKey
from lake_format.errors import LakeError, StorageError
from lake_format.storage import LocalStore


class MissingKeyError(LakeError):
    """This process has no key that may sign the history."""


@dataclass(frozen=True)
class Signer:
    private: Ed25519PrivateKey

    @property
    def public(self) -> PublicKey:
        return PublicKey(self.private.public_key().public_bytes_raw())

    def sign(self, envelope: Envelope) -> Envelope:
        """Beside any signatures by other keys."""
        others = [signature for signature in envelope.signatures if signature[0] != self.public.id]
        return replace(envelope, signatures=(*others, (self.public.id, self.private.sign(envelope.message))))


@dataclass(frozen=True)
class KeyFile:
    path: Path

    @property
    def _next(self) -> Path:
        """A new key waits here until the history names it."""
        return self.path.with_name(f"{self.path.name}.next")

    @property
    def _known(self) -> Path:
        return self.path.with_name(f"{self.path.name}.lakes")

    def present(self) -> list[Signer]:
        return [signer for path in (self.path, self._next) if (signer := _read(path))]

    def first(self) -> Signer:
        """The one that is there, else a new one."""
        if not self.path.exists():
            _write(self.path)
        if signer := _read(self.path):
            return signer
        raise MissingKeyError(f"{self.path} is not an Ed25519 private key in PEM that this user can read. Replace it.")

    def among(self, keys: Collection[PublicKey]) -> Signer | None:
        for path in (self.path, self._next):
            if (signer := _read(path)) and signer.public in keys:
                if path != self.path:
                    self.promote()
                return signer
        return None

    def first_key_of(self, lake: str) -> str | None:
        """The id of the key that had begun the history at this URL, when this key last wrote to it."""
        return self._known_lakes().get(lake)

    def remember(self, lake: str, first_key: str) -> None:
        with suppress(StorageError):  # the key may lie in a secret that is mounted read-only
            LocalStore(self.path.parent).write(self._known.name, orjson.dumps(self._known_lakes() | {lake: first_key}))

    def _known_lakes(self) -> dict[str, str]:
        try:
            return dict(orjson.loads(self._known.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def prepare_next(self) -> Signer:
        with suppress(OSError):
            self._next.unlink()
        _write(self._next)
        signer = _read(self._next)
        assert signer is not None
        return signer

    def promote(self) -> None:
        os.replace(self._next, self.path)


def _read(path: Path) -> Signer | None:
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), None)
    except (OSError, ValueError, TypeError, UnsupportedAlgorithm):
        return None
    return Signer(key) if isinstance(key, Ed25519PrivateKey) else None


def _write(path: Path) -> None:
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    try:
        if not path.parent.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            (path.parent / ".gitignore").write_text("*\n")  # a lake's folder is often a git checkout
    except OSError as error:
        raise StorageError(f"Cannot make the folder of the signing key {path}: {error.strerror}.") from None
    LocalStore(path.parent, mode=0o600).create(path.name, Ed25519PrivateKey.generate().private_bytes(*form))
