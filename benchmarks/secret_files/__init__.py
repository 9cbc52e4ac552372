"""Two hundred made-up secrets in twenty file types: model-labelled, and written without sight of the rules.

In a template, «...» is one secret. Inside it, {kind:size} is drawn from a seeded generator and the rest is literal.
"""

import base64
import json
import random
import re
import string
import textwrap
import uuid
from pathlib import Path
from typing import Any

__all__ = ["samples"]

_SLOT = re.compile(r"«([^«»]+)»")
_FIELD = re.compile(r"\{(\w+)(?::(\d+))?\}")
_ALNUM = string.ascii_letters + string.digits
_ALPHABETS = {
    "alnum": _ALNUM,
    "digits": string.digits,
    "hex": "0123456789abcdef",
    "upperhex": "0123456789ABCDEF",
    "lower36": string.ascii_lowercase + string.digits,
    "upper32": string.ascii_uppercase + "234567",
    "std64": _ALNUM + "+/",
    "url64": _ALNUM + "-_",
    "symbols": _ALNUM + "!@#%^*-_+",
    "django": string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)",
    "lower": string.ascii_lowercase,
    "crypt": _ALNUM + "./",
    "printable": _ALNUM + "!@#$%^&*()-_ []{}<>~`+=,.;:/?|",
    "brace": "{",  # For a literal {WORD}, which would otherwise be read as a field.
}


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _draw(kind: str, size: int, rng: random.Random) -> str:
    """Size counts characters for an alphabet, and bytes before encoding for the base64 kinds."""
    if kind in _ALPHABETS:
        return "".join(rng.choices(_ALPHABETS[kind], k=size))
    match kind:
        case "uuid":
            return str(uuid.UUID(int=rng.getrandbits(128), version=4))
        case "base64":
            return _base64(rng.randbytes(size))
        case "basic":
            return _base64(f"deploy:{_draw('alnum', size, rng)}".encode())
        case "jwt":
            issued = rng.randrange(1_600_000_000, 1_700_000_000)
            claims = {"sub": _draw("digits", 6, rng), "role": "service", "iat": issued, "exp": issued + 31_536_000}
            parts = [json.dumps(p, separators=(",", ":")).encode() for p in ({"alg": "HS256", "typ": "JWT"}, claims)]
            return ".".join(base64.urlsafe_b64encode(p).decode().rstrip("=") for p in (*parts, rng.randbytes(32)))
        case "pem" | "pem_escaped":
            # Opens like a DER sequence, but the rest is noise and is no usable key.
            der = b"\x30\x82" + (size - 4).to_bytes(2, "big") + b"\x02\x01\x00" + rng.randbytes(size - 7)
            return ("\n" if kind == "pem" else "\\n").join(textwrap.wrap(_base64(der), 64))
        case "openssh":
            return "\n".join(textwrap.wrap(_base64(b"openssh-key-v1\0" + rng.randbytes(size - 15)), 70))
    raise ValueError(f"unknown field kind: {kind}")


def _fill(name: str, template: str) -> dict[str, Any]:
    rng = random.Random(f"secret_files/{name}")
    text = ""
    spans = []
    for index, piece in enumerate(_SLOT.split(template)):
        if index % 2:
            secret = _FIELD.sub(lambda field: _draw(field[1], int(field[2] or 0), rng), piece)
            spans.append({"start": len(text), "end": len(text) + len(secret), "kind": "SECRET"})
            text += secret
        else:
            text += piece
    return {"name": name, "text": text, "spans": spans}


def samples(folder: str = "") -> list[dict[str, Any]]:
    """Return each file's name, its filled text, and the character offsets of its secrets.

    With a sub-folder's name, such as "configs", load that set instead of the one beside this file.
    """
    paths = sorted((Path(__file__).parent / folder).glob("*.txt"), key=lambda path: path.name)
    return [_fill(path.stem, path.read_text(encoding="utf-8")) for path in paths]
