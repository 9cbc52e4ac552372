"""JSON Lines with a card: every column but `tokens` and their mask. Images are base64."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.exports.base import Description, File, Format, streamed
from lake_core.exports.card import CARD_FILE, JSON, feature_of, with_card
from lake_core.exports.rows import Rows, json_columns, to_json
from lake_format.schema import LOSS_MASK, has_masks
from lake_format.storage import Store
from lake_reader import Version

_DATE = r"^\d{4}-\d\d-\d\d([T ]\d\d[\d:.Z+-]*)?$"
_JSON_VALUE = r'^\s*([\[{"]|(true|false|null|NaN|-?Infinity|[\d-][\d.eE+-]*)\s*$)'


@dataclass
class _Texts:
    """The text columns that `datasets` might misread.

    Where it meets only dates, it turns `2024-01-15` into `2024-01-15 00:00:00`, whatever type the card gives.
    It leaves them alone in a column of the type `json`, but there it would turn the text `7` into a number.
    """

    dated: set[str] = field(default_factory=set)
    like_json: set[str] = field(default_factory=set)

    def note(self, batch: pa.RecordBatch) -> None:
        for name in (column.name for column in batch.schema if column.type == pa.string()):
            dates = pc.match_substring_regex(batch[name], _DATE)
            if pc.all(dates).as_py():
                self.dated.add(name)
            if pc.any(pc.and_not(pc.match_substring_regex(batch[name], _JSON_VALUE), dates)).as_py():
                self.like_json.add(name)


class JsonLines(Format):
    other_files = (CARD_FILE,)

    def file_name(self, number: int, split: str | None, place: int, count: int) -> str:
        return f"part-{number:05d}.jsonl"

    def write(self, rows: Rows, store: Store, name: str) -> _Texts:
        texts, names = _Texts(), _names(rows.schema)

        def lines() -> Iterator[bytes]:
            for batch in rows.batches:
                texts.note(batch)
                yield b"".join(to_json(record) + b"\n" for record in rows.records_of(batch.select(names)))

        store.write(name, streamed(lines()))
        return texts

    def describe(self, version: Version, schema: pa.Schema, files: Sequence[File]) -> Description:
        dated = {name for file in files for name in file.notes.dated}
        like_json = {name for file in files for name in file.notes.like_json}
        features = {name: feature_of(schema.field(name).type) for name in _names(schema)}
        features |= dict.fromkeys([*json_columns(version.manifest), *(dated - like_json)], JSON)
        if "image" in features:
            features["image"] = feature_of(pa.string())
        warnings = [
            f"The column `{name}` mixes dates with numbers or JSON, and `datasets` may add a time to those dates. "
            "The files are right; for `datasets`, use --format parquet."
            for name in sorted(dated & like_json)
        ]
        return with_card(version.manifest, features, files, warnings)


def _names(schema: pa.Schema) -> list[str]:
    left_out = ("tokens", *(LOSS_MASK,) * has_masks(schema))
    return [name for name in schema.names if name not in left_out]
