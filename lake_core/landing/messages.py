"""From a Kafka message to a line of JSONL."""

import base64
import io
import urllib.request
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote, urlsplit
from uuid import UUID

import orjson

from lake_core.settings.kafka import KafkaSettings
from lake_format.errors import LakeError, MissingExtraError

_FRAME = 5  # Schema Registry puts a zero and the schema's id in front
_HEADER = "__value_schema_id"  # or it puts that in this header; or a one and the schema's GUID


class KafkaError(LakeError):
    """The brokers could not be reached, or refused, or a message cannot be landed as it is."""


class Lines:
    def __init__(self, settings: KafkaSettings, text_field: str) -> None:
        self._settings, self._text_field = settings, text_field
        self._schemas: dict[int | UUID, Any] = {}

    def of(self, value: bytes | None, headers: Iterable[tuple[str, bytes | None]] = ()) -> bytes:
        """One for each message, whatever it holds. Broken JSON stays broken, for the ledger to tell."""
        if value and self._settings.schema_registry != "none":
            if header := dict(headers).get(_HEADER):
                value = self._unframed(_schema_in(header), value)
            elif value[0] == 0 and len(value) >= _FRAME:
                value = self._unframed(_schema_in(value), value[_FRAME:])
        if value and value.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
            return value.removeprefix(b"\xef\xbb\xbf").replace(b"\r", b" ").replace(b"\n", b" ") + b"\n"
        try:
            return orjson.dumps({self._text_field: (value and value.decode()) or None}) + b"\n"
        except UnicodeDecodeError:
            return b"a message that is not UTF-8, in hex: " + (value or b"").hex().encode() + b"\n"

    def _unframed(self, id: int | UUID, body: bytes) -> bytes:
        if self._settings.schema_registry is None:
            if body.startswith(b"{"):
                return body
            raise KafkaError(
                f"A message of {self._settings.topic} has Schema Registry's framing, with the schema {id}. Set "
                "`schema_registry` to its URL; or to `none`, to land such messages as they are."
            )
        if id not in self._schemas:
            self._schemas[id] = self._schema(id)
        if self._schemas[id] is None:
            return body
        import fastavro

        try:
            record = fastavro.schemaless_reader(io.BytesIO(body), self._schemas[id])
        except Exception:  # bytes that do not fit a schema fail in many ways
            return b"\xff" + body
        return orjson.dumps(record if isinstance(record, dict) else {self._text_field: record}, _plain)

    def _schema(self, id: int | UUID) -> Any:
        """None for JSON Schema, whose messages need none."""
        url = urlsplit(self._settings.schema_registry or "")
        place = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl().rstrip("/")
        request = urllib.request.Request(f"{place}/schemas/{'guids' if isinstance(id, UUID) else 'ids'}/{id}")
        if url.username:
            login = f"{unquote(url.username)}:{unquote(url.password or '')}"
            request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
        try:
            with urllib.request.urlopen(request, timeout=20) as answer:
                found = orjson.loads(answer.read())
        except (OSError, ValueError) as error:
            raise KafkaError(f"Cannot get the schema {id} from {place}: {error}. Check `schema_registry`.") from None
        if (kind := found.get("schemaType", "AVRO")) == "JSON":
            return None
        if kind != "AVRO" or found.get("references"):
            raise KafkaError(
                f"The schema {id} of {self._settings.topic} is {'Avro with references' if kind == 'AVRO' else kind}, "
                "which is not read. Convert the topic to JSON, or to Avro with a schema in one piece."
            )
        try:
            import fastavro
        except ImportError:
            raise MissingExtraError.of("kafka", "Avro") from None
        return fastavro.parse_schema(orjson.loads(found["schema"]))


def _schema_in(frame: bytes) -> int | UUID:
    return UUID(bytes=frame[1:17]) if frame[0] == 1 and len(frame) >= 17 else int.from_bytes(frame[1:_FRAME])


def _plain(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)
