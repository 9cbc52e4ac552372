"""The `screened` stage, and the check that its work holds in new shards."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.pii import FACE, MOSTLY_BLURRED
from lake_core.base.words import plural
from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.document_stage import DocumentStage, Measure, Verdicts
from lake_core.runtime.work import StageResult, Work
from lake_core.settings.privacy import PiiSettings
from lake_core.stages.dedup.targets import targets_in
from lake_core.stages.extract.problems import is_for_verifier
from lake_core.stages.privacy.identifiers import content_ids
from lake_core.stages.privacy.names import NameModel, pin_name_model
from lake_core.stages.privacy.own_recognizers import OwnRecognizer
from lake_core.stages.privacy.pictures import RECOGNISED, PictureScreening, ScreenedPictures
from lake_format.errors import LakeError
from lake_format.schema import column_type

if TYPE_CHECKING:
    from lake_core.stages.privacy.documents import Screened
    from lake_core.stages.privacy.redaction import Redactor

FAILED = "failed"
PERSONAL_ANSWER = "personal_answer"
_PICTURE_FAULTS = {"Undecodable": "undecodable_picture", "TooManyPixels": "too_many_pixels"}  # by the error's type
# What `rescan` reports for an `id`, or a conversation's `text`, that does not follow from the content.
MISMATCH = "mismatch"


@dataclass(frozen=True)
class ScreeningStage(DocumentStage):
    name = "screened"
    version = 4

    pii: PiiSettings
    identified_by: tuple[str, ...] = ("text",)  # the columns that a document's `id` is the hash of
    added: tuple[str, ...] = ()  # the string columns of users' stages
    names: NameModel | None = None
    code: bool = False  # whether all texts are source files; otherwise each one's genre says
    fields: tuple[str, ...] | None = None  # that `metadata` holds, if the settings tell
    recognizers: tuple[OwnRecognizer, ...] = ()
    rescans: bool = True  # false while a version that other rules screened is reproduced
    lists: tuple[str, ...] = ()  # users' columns that are lists of strings, which are screened as JSON
    pictures: PictureScreening | None = None

    @property
    def is_chat(self) -> bool:
        return "messages" in self.identified_by

    @property
    def is_table(self) -> bool:
        return self.identified_by == ("metadata",)

    @property
    def text_columns(self) -> tuple[str, ...]:
        return ("text", "source_id", "url", "license", *self.json_columns, *self.added)

    @property
    def json_columns(self) -> tuple[str, ...]:
        return (
            "metadata",
            *(name for name in ("messages", "tools", "rejected") if name in self.identified_by),
            *self.lists,
        )

    @property
    def reads(self) -> tuple[str, ...]:
        genre = ("genre",) if self.identified_by == ("text",) else ()
        return tuple(dict.fromkeys(self.text_columns + self.identified_by + genre))

    @property
    def libraries(self) -> tuple[str, ...]:
        of_names = self.names.libraries if self.names else ()
        of_pictures = ("onnxruntime", "opencv-python-headless", "pillow") if self.pictures and not self.is_chat else ()
        return ("presidio-analyzer", "phonenumbers", "python-stdnum", "tldextract", *of_names, *of_pictures)

    @property
    def writes(self) -> tuple[str, ...]:
        of_pictures = (self.pictures.column, RECOGNISED) if self.pictures else ()
        return (*self.text_columns, *of_pictures, "id", "redactions")

    def setting_behind(self, rule: str) -> str:
        if self.pictures and rule in self._kinds and self.pictures.drops(rule):
            return "images.faces" if rule == FACE else "images.text"
        return "images" if rule in _PICTURE_FAULTS.values() else "pii"

    def identity(self) -> Mapping[str, Any]:
        private = json.dumps([sorted(self.pii.allow), self.pii.patterns], sort_keys=True)
        identity = {
            "identified_by": list(self.identified_by),
            "drops": [kind for kind in self.pii.kinds if self.pii.drops(kind)],
            "keeps": [self.pii.kept_kinds, sorted(self.pii.keep_fields)],
            "allow_and_patterns": hashlib.sha256(private.encode()).hexdigest(),
            "names": self.names.identity() if self.names else None,
            "code": self.code,
        } | ({"recognizers": [one.identity() for one in self.recognizers]} if self.recognizers else {})
        return identity | ({"pictures": self.pictures.identity()} if self.pictures else {})

    def warm_up(self) -> None:
        self._redactor().warm_up()
        if self.pictures and not self.is_chat:  # most conversations have none, and need no model
            self.pictures.models()

    def run(self, work: Work) -> StageResult:
        result, source = super().run(work), work.inputs.source
        warnings = [
            f"`pii.keep_fields` of `{source}` has `{name}`, which is not among its `extra_fields`, so it "
            "exempts nothing. Texts and conversations are always screened."
            for name in self.pii.keep_fields
            if not self._may_have(name)
        ]
        if lost := sum(one.removed.get(f"{self.name}:{PERSONAL_ANSWER}", 0) for one in result.statistics):
            warnings.append(
                f"In {plural(lost, 'record')} of `{source}`, an answer or a test reads as personal data. With a "
                "placeholder it would be wrong, so each is removed. If it is nobody's, keep its field with "
                "`pii.keep_fields`, or its kind with `pii.actions`."
            )
        if blurred := sum(one.counts.get(MOSTLY_BLURRED, 0) for one in result.statistics):
            warnings.append(
                f"In `{source}`, blurring leaves little of {plural(blurred, 'picture')}, which the ledger counts as "
                f"{MOSTLY_BLURRED}. `images: {{faces: drop}}` removes pictures with faces, and `keep` leaves them."
            )
        return replace(result, warnings=[*result.warnings, *warnings])

    def _may_have(self, field: str) -> bool:
        """A problem's answers and tests are kept unasked."""
        if self.fields is None or is_for_verifier(field.partition(".")[0], is_prompt=True):
            return True
        return any(f"{field}.".startswith(f"{own}.") for own in self.fields)

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        screened = self._screen(batch)
        pictures = self._screen_pictures(batch, screened)
        rules: list[str | None] = [None] * batch.num_rows
        redactions: list[str | None] = [None] * batch.num_rows
        counts: Counter[str] = Counter()
        for row, found in screened.counts.items():
            in_pictures = pictures[row].found if row in pictures else Counter()
            rules[row] = next((kind for kind in self._kinds if self._drops(kind, found, in_pictures)), None)
            redactions[row] = json.dumps(found, sort_keys=True, separators=(",", ":"))
            counts.update(found)
        for row in self._personal_answers(screened):
            rules[row] = rules[row] or PERSONAL_ANSWER
        for row in screened.failed:
            rules[row] = _PICTURE_FAULTS.get(screened.failed[row], FAILED)
        columns = {name: screened.changes(name) for name in self.text_columns}
        for name in self.lists:
            values = [value and json.loads(value)["items"] for value in columns[name].to_pylist()]
            columns[name] = pa.array(values, column_type("list<string>"))
        content = {name: screened.column(name) for name in {*self.identified_by, "metadata"}}
        if self.pictures:
            name = self.pictures.column
            columns |= self.pictures.columns(batch, pictures)
            content[name] = pc.coalesce(columns[name], batch[name])
        ids = self.ids(lambda name: screened.without_failed(content[name]))
        # The hash of text that is still unscreened would give that text away to anyone who can guess it.
        columns["id"] = pa.array([None if row in screened.failed else id for row, id in enumerate(ids)], pa.string())
        columns["redactions"] = pa.array(redactions, pa.string())
        return Verdicts(pa.array(rules, pa.string()), columns, dict(sorted(counts.items())))

    @property
    def _kinds(self) -> tuple[str, ...]:
        return (*self.pii.kinds, FACE) if self.pictures else self.pii.kinds

    def _drops(self, kind: str, found: Counter[str], in_pictures: Counter[str]) -> bool:
        if self.pictures and kind in in_pictures and self.pictures.drops(kind):
            return True
        return kind in found and kind != FACE and self.pii.drops(kind)

    def _screen_pictures(self, batch: pa.RecordBatch, screened: "Screened") -> dict[int, ScreenedPictures]:
        """By row. It adds what it finds to the counts of `screened`."""
        results = {}
        for row, files in self.pictures.files(batch) if self.pictures else ():
            assert self.pictures
            try:
                results[row] = self.pictures.screen(files, self._redactor().findings)
            except (LakeError, MemoryError, ImportError, OSError):
                raise  # The machine or the settings are at fault, and a verdict would be cached for good.
            except Exception as error:
                screened.failed[row] = type(error).__name__
            else:
                if results[row].found:
                    screened.counts[row].update(results[row].found)
        return results

    def ids(self, column: Callable[[str], pa.Array]) -> list[str]:
        """A target or a picture in an extra field makes another document of the same text."""
        content = [column(name) for name in self.identified_by]
        if "metadata" not in self.identified_by:
            content.append(targets_in(column("metadata"), pictures="image" not in self.identified_by))
        return content_ids(content)

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        screened = self._screen(document)
        pictures = self._screen_pictures(document, screened)
        if screened.failed:
            return [
                Measure(
                    _PICTURE_FAULTS.get(screened.failed[0], FAILED),
                    screened.failed[0],
                    "screened without an error",
                    False,
                )
            ]
        found, in_pictures = screened.counts.get(0, Counter()), pictures[0].found if pictures else Counter()
        measures = []
        for kind in self._kinds:
            any_found = Counter([kind])
            is_limited = self._drops(kind, any_found, any_found if pictures else Counter())
            passed = not self._drops(kind, found, in_pictures)
            measures.append(Measure(kind, found[kind], "none" if is_limited else "redacted", passed))
        return [*measures, *(Measure(PERSONAL_ANSWER, 1, "none", False) for _ in self._personal_answers(screened))]

    def _personal_answers(self, screened: "Screened") -> list[int]:
        """A table's row stays, with placeholders. Were it removed, an older row of its key would take its place."""
        return [] if self.is_table else list(screened.personal_answers(self.pii.keep_fields))

    def _source_files(self, batch: pa.RecordBatch) -> Sequence[int]:
        if "genre" not in batch.schema.names:  # The second scan writes nothing, and does without it.
            return ()
        return pc.indices_nonzero(pc.equal(batch["genre"].cast(pa.string()), "code").fill_null(False)).to_pylist()

    def _redactor(self, *, with_names: bool = True) -> "Redactor":
        from lake_core.stages.privacy.redaction import Redactor

        return Redactor(self.pii, self.names if with_names else None, self.recognizers, code=self.code)

    def _screen(self, batch: pa.RecordBatch, *, with_names: bool = True) -> "Screened":
        from lake_core.stages.privacy.documents import screen_documents

        redactor = self._redactor(with_names=with_names)
        for name in self.lists:
            values = [json.dumps({"items": own}, ensure_ascii=False) for own in batch[name].to_pylist()]
            batch = batch.set_column(batch.schema.get_field_index(name), name, pa.array(values, pa.string()))
        exempt = {*self.added, *self.lists}.intersection(self.pii.keep_fields)
        columns = [name for name in self.text_columns if name not in exempt]
        return screen_documents(batch, columns, redactor, self.json_columns, self._source_files(batch))


def screening_stage(
    pii: PiiSettings,
    artifacts: Artifacts,
    identified_by: tuple[str, ...] = ("text",),
    added: tuple[str, ...] = (),
    *,
    code: bool = False,
    fields: tuple[str, ...] | None = None,
    lists: tuple[str, ...] = (),
    pictures: PictureScreening | None = None,
) -> ScreeningStage:
    names = pin_name_model(pii.names, artifacts) if pii.names else None
    recognizers = tuple(OwnRecognizer.pinned(*entry, artifacts) for entry in sorted(pii.recognizers.items()))
    return ScreeningStage(pii, identified_by, added, names, code, fields, recognizers, lists=lists, pictures=pictures)


def rescan(
    stage: ScreeningStage, batch: pa.RecordBatch, was_clean: pa.Array | None = None
) -> list[tuple[int, str, str]]:
    """(row, column, kind) for all that must not be published in rows with `id` and the columns that `stage` reads.

    A model for names does not run again: it is slow, and reads a sentence anew once a name in it is replaced.
    `was_clean` marks the rows in which this very stage found nothing. Their `id` alone shows any change of their text.
    """
    if not stage.rescans:
        return []
    scanned = batch
    if was_clean is not None and stage.identified_by == ("text",):
        changed = batch["text"].take(pa.array(np.arange(len(batch)), mask=was_clean.to_numpy(zero_copy_only=False)))
        scanned = batch.set_column(batch.schema.get_field_index("text"), "text", changed)
    screened = stage._screen(scanned, with_names=False)
    problems = set(screened.places)
    if stage.is_chat:
        from lake_core.stages.privacy.documents import renderings

        pairs = zip(batch["text"].to_pylist(), renderings(batch["messages"]), strict=True)
        problems |= {(row, "text", MISMATCH) for row, (text, due) in enumerate(pairs) if due not in (None, text)}
    ids = zip(batch["id"].to_pylist(), stage.ids(lambda name: screened.without_failed(batch[name])), strict=True)
    problems |= {(row, "id", MISMATCH) for row, (given, due) in enumerate(ids) if given != due}
    return sorted(problems)
