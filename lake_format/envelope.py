"""Signed payloads: Ed25519 in a DSSE envelope. `cryptography` is imported only by those who sign or check."""

import base64
import hashlib
import os
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import orjson

from lake_format.errors import LakeError, MissingExtraError, UsageError


class SignatureError(LakeError):
    """Something is not signed by the key that it should be, or has changed since."""


@dataclass(frozen=True)
class PublicKey:
    raw: bytes

    @classmethod
    def load(cls, pem: str | bytes | os.PathLike[str]) -> "PublicKey":
        """From PEM text, or from the path of a file that holds it."""
        if find_spec("cryptography") is None:
            raise MissingExtraError.of_package("cryptography", "`public_key`")
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives import serialization
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        data = pem if isinstance(pem, bytes) else os.fsencode(pem)
        try:
            if b"-----BEGIN" not in data:
                data = Path(os.fsdecode(data)).expanduser().read_bytes()
            key = serialization.load_pem_public_key(data)
        except OSError as error:
            raise UsageError(f"Cannot read the public key {error.filename}: {error.strerror}.") from None
        except (ValueError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PublicKey):
            raise UsageError("That is not an Ed25519 public key in PEM. `lake attest --public-key-only` prints one.")
        return cls(key.public_bytes_raw())

    @property
    def id(self) -> str:
        return hashlib.sha256(self.raw).hexdigest()[:16]

    def pem(self) -> str:
        from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

        return _loaded(self.raw).public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


@lru_cache(maxsize=16)
def _loaded(raw: bytes) -> Any:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    return Ed25519PublicKey.from_public_bytes(raw)


@dataclass(frozen=True)
class Envelope:
    payload_type: str
    payload: bytes
    signatures: tuple[tuple[str, bytes], ...] = ()  # each with its key's id

    @classmethod
    def parse(cls, data: bytes) -> "Envelope":
        try:
            values = orjson.loads(data)
            signatures = tuple((one.get("keyid", ""), _decoded(one["sig"])) for one in values["signatures"])
            return cls(str(values["payloadType"]), _decoded(values["payload"]), signatures)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise SignatureError("it is not a whole DSSE envelope") from None

    def to_json(self) -> bytes:
        signatures = [{"keyid": id, "sig": base64.b64encode(signature).decode()} for id, signature in self.signatures]
        payload = base64.b64encode(self.payload).decode()
        return orjson.dumps({"payloadType": self.payload_type, "payload": payload, "signatures": signatures})

    @property
    def message(self) -> bytes:
        """What is signed: DSSE's pre-authentication encoding."""
        kind = self.payload_type.encode()
        return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(self.payload), self.payload)

    def is_signed_by(self, key: PublicKey) -> bool:
        from cryptography.exceptions import InvalidSignature

        for _, signature in self.signatures:
            try:
                _loaded(key.raw).verify(signature, self.message)
            except InvalidSignature:
                continue
            return True
        return False


def _decoded(text: str) -> bytes:
    return base64.b64decode(text.replace("-", "+").replace("_", "/"), validate=True)
