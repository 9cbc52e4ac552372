"""The `decontaminated` stage."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import orjson
import pyarrow as pa

from lake_core.runtime.artifacts import Artifact, Artifacts
from lake_core.runtime.document_stage import DocumentStage, Measure, Verdicts
from lake_core.settings.derived import Server
from lake_core.settings.embeddings import EmbeddingSettings
from lake_core.settings.eval_sets import EvalSet
from lake_core.stages.chat.plain import render
from lake_core.stages.semantic.model import LIBRARIES, EmbeddingModel

if TYPE_CHECKING:
    from lake_core.stages.decontaminate.evals import LoadedSet, Overlap
    from lake_core.stages.decontaminate.paraphrases import Paraphrases
    from lake_core.stages.decontaminate.pictures import EvalPictures

_SIMILARITY = 0.8  # from which a picture is a copy
_DOUBTFUL = 0.1
IN_OTHER_WORDS = ", in other words"  # in the ledger's detail
_paraphrases: dict[tuple[object, ...], "Paraphrases"] = {}  # every batch needs all of a dataset's, so none is let go
_SUFFIXES = re.compile(r"(?:\.[A-Za-z][A-Za-z0-9]{0,6}){1,2}$")


@dataclass(frozen=True)
class PinnedSet:
    name: str  # the rule in the ledger
    file: Artifact
    fields: tuple[str, ...]
    model: EmbeddingModel | None = None  # if its paraphrases are looked for
    judge: Server | None = None

    def identity(self) -> dict[str, Any]:
        own = {"name": self.name, "sha256": self.file.sha256, "fields": list(self.fields)}
        return own | ({"paraphrases": [self.model.identity(), self.judge and self.judge.model]} if self.model else {})

    def paraphrases(self) -> "Paraphrases":
        assert self.model
        embedder = self.model.loaded()  # first, since it names a missing extra
        from lake_core.stages.decontaminate.evals import read_items
        from lake_core.stages.decontaminate.paraphrases import Paraphrases

        key = self.file.sha256, self.file.name, self.fields, *self.model.identity().values()
        if key not in _paraphrases:
            _paraphrases[key] = Paraphrases(read_items(self.file, self.fields), embedder)
        return _paraphrases[key]

    def paraphrased_in(self, texts: Mapping[int, str]) -> dict[int, str]:
        """By row: the item that each holds in other words. A judge also gets those that fall a little short."""
        finder = self.paraphrases()
        least = finder.threshold - _DOUBTFUL * bool(self.judge)
        close = {row: one for row, text in texts.items() if (one := finder.closest(text)) and one.score >= least}
        if self.judge:
            from lake_core.stages.decontaminate.judge import are_the_same

            close = dict(compress(close.items(), are_the_same(self.judge, list(close.values()))))
        return {row: f"{one.label}{IN_OTHER_WORDS}" for row, one in close.items()}

    def load(self, has_pictures: bool) -> "LoadedSet":
        from lake_core.stages.decontaminate.evals import load_set

        return load_set(self.file, self.fields, has_pictures)

    def pictures(self) -> "EvalPictures":
        from lake_core.stages.decontaminate.pictures import load_pictures

        return load_pictures(self.file)


@dataclass(frozen=True)
class DecontaminationStage(DocumentStage):
    name = "decontaminated"
    version = 1
    writes = ("detail",)

    sets: tuple[PinnedSet, ...]
    conversations: bool = False  # whether documents have tools and rejected answers
    pictures: bool = False  # whether they are images

    @property
    def reads(self) -> tuple[str, ...]:
        if self.pictures:
            return ("text", "image")
        return ("text", "rejected", "tools") if self.conversations else ("text",)

    @property
    def libraries(self) -> tuple[str, ...]:
        return LIBRARIES if any(one.model for one in self.sets) else ()

    @property
    def is_repeatable(self) -> bool:
        return not any(one.model for one in self.sets)

    @property
    def _paraphrased(self) -> list[PinnedSet]:
        return [one for one in self.sets if one.model and one.load(self._pictures_in(one) > 0).index]

    def setting_behind(self, rule: str) -> str:
        return "decontaminate"

    def identity(self) -> Mapping[str, Any]:
        return {"sets": [one.identity() for one in self.sets]} | ({"pictures": True} if self.pictures else {})

    def warm_up(self) -> None:
        list(self._overlaps(pa.array([""])))
        for one in self._paraphrased:
            one.paraphrases()

    def coverage(self) -> dict[str, tuple[int, int]]:
        """By set: how many of its items are looked for, and how many it has. The rest are too plain, or repeats."""
        found = {}
        for one in self.sets:
            pictures = self._pictures_in(one)
            looked_for, items = one.load(pictures > 0).coverage
            found[one.name] = looked_for + pictures, items + pictures
        return found

    def sets_without_pictures(self) -> list[str]:
        """A file that only names pictures looks like any other, and would seem to have been checked."""
        return [one.file.name for one in self.sets if self.pictures and not self._pictures_in(one)]

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        """A document with items of several sets is put down to the first of them."""
        rules: list[str | None] = [None] * batch.num_rows
        details = rules.copy()
        for name, overlaps in self._overlaps(self._texts(batch)):
            for row, overlap in overlaps.items():
                if overlap.contained and rules[row] is None:
                    rules[row], details[row] = name, overlap.item
        for row, name, item, _, is_copy in self._closest_pictures(batch):
            if is_copy and rules[row] is None:
                rules[row], details[row] = name, item
        for one in self._paraphrased:
            left = {row: text for row, text in enumerate(self._texts(batch).to_pylist()) if rules[row] is None}
            for row, item in one.paraphrased_in(left).items():
                rules[row], details[row] = one.name, item
        return Verdicts(pa.array(rules, pa.string()), {"detail": pa.array(details, pa.string())})

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        of_pictures = [
            Measure(name, round(similarity, 2), f"under {_SIMILARITY} to {item}", not is_copy)
            for _, name, item, similarity, is_copy in self._closest_pictures(document)
        ]
        return (
            of_pictures
            + list(self._measure_paraphrases(document))
            + [
                Measure(name, found.words, f"under {found.needed} words of {found.item}", not found.contained)
                if (found := overlaps.get(0))
                else Measure(name, 0, "no item's words", True)
                for name, overlaps in self._overlaps(self._texts(document))
            ]
        )

    def _measure_paraphrases(self, document: pa.RecordBatch) -> Iterator[Measure]:
        for one in self._paraphrased:
            limit = one.paraphrases().threshold
            if found := one.paraphrases().closest(self._texts(document)[0].as_py()):
                yield Measure(
                    one.name + IN_OTHER_WORDS, found.score, f"under {limit:.3f} to {found.label}", found.score < limit
                )

    def _pictures_in(self, one: PinnedSet) -> int:
        """How many are looked for. In documents of text, none."""
        return len(one.pictures().hashes) if self.pictures else 0

    def _closest_pictures(self, batch: pa.RecordBatch) -> Iterator[tuple[int, str, str, float, bool]]:
        """For each row and each set with pictures: the most similar one, how similar, and whether that is a copy."""
        if not (sets := [one for one in self.sets if self._pictures_in(one)]):
            return
        from lake_core.stages.decontaminate.pictures import hash_of

        for row, own in enumerate(map(hash_of, batch["image"].to_pylist())):
            for one in sets if own else ():
                item, similarity = one.pictures().closest(own or b"")
                yield row, one.name, item, similarity, similarity >= _SIMILARITY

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
        return ((one.name, one.load(self._pictures_in(one) > 0).overlaps(words, offsets)) for one in self.sets)


def decontamination_stage(
    sets: Sequence[EvalSet],
    artifacts: Artifacts,
    conversations: bool = False,
    pictures: bool = False,
    embeddings: EmbeddingSettings | None = None,
) -> DocumentStage | None:
    """A set is named after its file, as in `gsm8k`, or after its whole path if another file has the same name."""
    if not sets:
        return None
    stems = {one.path: _SUFFIXES.sub("", PurePath(one.path).name) for one in sets}
    uses = Counter(stems.values())
    names = {path: stem if stem and uses[stem] == 1 else path for path, stem in stems.items()}
    pinned = []
    for one in sets:
        model = EmbeddingModel.pinned(embeddings or EmbeddingSettings(), artifacts) if one.paraphrases else None
        pinned.append(PinnedSet(names[one.path], artifacts.pin(one.path, "eval set"), one.fields, model, one.judge))
    return DecontaminationStage(tuple(pinned), conversations, pictures)
