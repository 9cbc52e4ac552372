"""The `decontaminated` stage."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import orjson
import pyarrow as pa

from lake_core.runtime.artifacts import Artifact, Artifacts
from lake_core.runtime.document_stage import DocumentStage, Measure, Verdicts
from lake_core.settings.eval_sets import EvalSet
from lake_core.stages.chat.plain import render

if TYPE_CHECKING:
    from lake_core.stages.decontaminate.evals import LoadedSet, Overlap

_SUFFIXES = re.compile(r"(?:\.[A-Za-z][A-Za-z0-9]{0,6}){1,2}$")


@dataclass(frozen=True)
class PinnedSet:
    name: str  # the rule in the ledger
    file: Artifact
    fields: tuple[str, ...]

    def load(self) -> "LoadedSet":
        from lake_core.stages.decontaminate.evals import load_set

        return load_set(self.file, self.fields)


@dataclass(frozen=True)
class DecontaminationStage(DocumentStage):
    name = "decontaminated"
    version = 1
    writes = ("detail",)

    sets: tuple[PinnedSet, ...]
    conversations: bool = False  # whether documents have tools and rejected answers

    @property
    def reads(self) -> tuple[str, ...]:
        return ("text", "rejected", "tools") if self.conversations else ("text",)

    def setting_behind(self, rule: str) -> str:
        return "decontaminate"

    def identity(self) -> Mapping[str, Any]:
        return {
            "sets": [{"name": one.name, "sha256": one.file.sha256, "fields": list(one.fields)} for one in self.sets]
        }

    def warm_up(self) -> None:
        list(self._overlaps(pa.array([""])))

    def coverage(self) -> dict[str, tuple[int, int]]:
        """By set: how many of its items are looked for, and how many it has. The rest are too plain, or repeats."""
        return {one.name: one.load().coverage for one in self.sets}

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        """A document with items of several sets is put down to the first of them."""
        rules: list[str | None] = [None] * batch.num_rows
        details = rules.copy()
        for name, overlaps in self._overlaps(self._texts(batch)):
            for row, overlap in overlaps.items():
                if overlap.contained and rules[row] is None:
                    rules[row], details[row] = name, overlap.item
        return Verdicts(pa.array(rules, pa.string()), {"detail": pa.array(details, pa.string())})

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        return [
            Measure(name, found.words, f"under {found.needed} words of {found.item}", not found.contained)
            if (found := overlaps.get(0))
            else Measure(name, 0, "no item's words", True)
            for name, overlaps in self._overlaps(self._texts(document))
        ]

    def _texts(self, batch: pa.RecordBatch) -> pa.Array:
        if not self.conversations:
            return batch["text"]
        rows = zip(*(batch[name].to_pylist() for name in self.reads), strict=True)
        whole = (
            "\n\n".join([text, render(orjson.loads(rejected or "[]"), reasoning=True), tools or ""])
            for text, rejected, tools in rows
        )
        return pa.array(whole, pa.string())

    def _overlaps(self, texts: pa.Array) -> Iterator[tuple[str, dict[int, "Overlap"]]]:
        from lake_core.stages.dedup.words import word_hashes

        words, offsets = word_hashes(texts)
        return ((one.name, one.load().overlaps(words, offsets)) for one in self.sets)


def decontamination_stage(
    sets: Sequence[EvalSet], artifacts: Artifacts, conversations: bool = False
) -> DocumentStage | None:
    """A set is named after its file, as in `gsm8k`, or after its whole path if another file has the same name."""
    if not sets:
        return None
    stems = {one.path: _SUFFIXES.sub("", PurePath(one.path).name) for one in sets}
    uses = Counter(stems.values())
    names = {path: stem if stem and uses[stem] == 1 else path for path, stem in stems.items()}
    return DecontaminationStage(
        tuple(PinnedSet(names[one.path], artifacts.pin(one.path, "eval set"), one.fields) for one in sets),
        conversations,
    )
