"""From a source's screened columns to the columns of a shard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.settings.model import SourceSettings
from lake_core.stages.extract.contract import GIVEN_SPLIT
from lake_core.stages.select.placement import Splits, split_names
from lake_core.stages.select.upsample import Upsample
from lake_core.stages.shards.tokenizer import Tokenizer
from lake_format.schema import LOSS_MASK, REPEATS, shard_schema

UNKNOWN_LICENSE = SourceSettings.model_fields["license"].default
# The stored column that each computed one is made from.
_MADE_FROM = {"source": None, "split": "key", "token_count": "text", "tokens": "text"}


@dataclass(frozen=True)
class RowShape:
    """What a dataset adds to one source's documents."""

    source: str
    modality: str
    license: str  # of the documents that state none
    splits: Splits
    tokenizer: Tokenizer | None
    columns: Mapping[str, str] = field(default_factory=dict)  # that its stages add
    upsample: Upsample | None = None
    conversations: bool = False
    license_for_all: bool = False  # no record can state one, so any that is stored is a card's, which gives way

    @property
    def is_masked(self) -> bool:
        return self.conversations and self.tokenizer is not None

    @property
    def _makes_repeats(self) -> bool:
        """Those that follow from `copies` are given to it."""
        return self.upsample is not None and not self.upsample.by_copies

    @property
    def added(self) -> dict[str, str]:
        own = ({REPEATS: "int32"} if self.upsample else {}) | ({LOSS_MASK: "binary"} if self.is_masked else {})
        return {**self.columns, **own}

    @property
    def offered(self) -> pa.Schema:
        """The columns that SQL in settings can use."""
        return pa.schema(field for field in self.schema if field.name not in ("tokens", LOSS_MASK))

    @property
    def schema(self) -> pa.Schema:
        return shard_schema(self.modality, self.added)

    @property
    def token_width(self) -> int:
        return self.tokenizer.info.width if self.tokenizer else 0

    def reads(self, columns: Sequence[str]) -> list[str]:
        """The stored columns that `build` needs for these."""
        made_from = _MADE_FROM | ({REPEATS: None} if self._makes_repeats else {})
        found = [made_from.get(name, name) for name in columns if name != LOSS_MASK]
        found += [GIVEN_SPLIT, *self.splits.reads] if "split" in columns else []
        found += ("messages", "tools", "label") if self.is_masked and "token_count" in columns else ()
        return list(dict.fromkeys(filter(None, found)))

    def identity(self, columns: Sequence[str]) -> dict[str, Any]:
        """The settings that shape these columns."""
        tokenizer = self.tokenizer and self.tokenizer.identity()
        if self.conversations and self.tokenizer and self.tokenizer.template:
            tokenizer = tokenizer, self.tokenizer.template.identity()
        settings: dict[str, Any] = {"source": self.source, "license": self.license, "token_count": tokenizer}
        settings["split"] = self.splits.identity()
        settings[REPEATS] = self.upsample and self.upsample.text
        return {name: settings.get(name) for name in columns}

    def build(self, stored: pa.RecordBatch, columns: Sequence[str]) -> dict[str, pa.Array]:
        made = {"source": pa.repeat(self.source, len(stored))}
        if "split" in columns:
            drawn = pc.take(split_names(self.splits.shares), self.splits.numbers(stored))
            made["split"] = pc.coalesce(stored[GIVEN_SPLIT], drawn)
        if "license" in columns:
            stated = pa.nulls(len(stored), pa.string()) if self.license_for_all else stored["license"]
            made["license"] = stated.fill_null(self.license)
        if "token_count" in columns:
            made |= self.tokens(stored)
        schema = self.schema
        own = (name for name in columns if name != REPEATS or not self._makes_repeats)
        built = {name: (made[name] if name in made else stored[name]).cast(schema.field(name).type) for name in own}
        if self.upsample and self._makes_repeats and REPEATS in columns:
            built[REPEATS] = self.upsample.repeats(built, self.source)
        return {name: built[name] for name in columns}

    def tokens(self, stored: pa.RecordBatch) -> dict[str, pa.Array]:
        """`token_count`, `tokens` and any mask."""
        if self.tokenizer is None:
            return {"token_count": pa.array(np.zeros(len(stored), np.int32)), "tokens": pa.repeat(b"", len(stored))}
        if not self.conversations:
            return dict(zip(("token_count", "tokens"), self.tokenizer.encode(stored["text"]), strict=True))
        from lake_core.stages.chat.tokens import encode_all

        return dict(zip(("token_count", "tokens", LOSS_MASK), encode_all(self.tokenizer, stored), strict=True))
