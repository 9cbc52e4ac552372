"""Screening's recall and precision on texts that someone has labelled."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from lake_core.base.pii import Finding, in_bytes
from lake_core.settings.privacy import kind_named
from lake_core.stages.extract.files import read_records
from lake_core.stages.privacy.redaction import Redactor
from lake_format.errors import UsageError

_MOST_EXAMPLES = 20
_FORM = '{"text": "Call 555 0100", "spans": [{"start": 5, "end": 13, "kind": "PHONE_NUMBER"}]}'


class _Span(BaseModel):
    start: int = Field(ge=0)
    end: int
    kind: Annotated[str, BeforeValidator(kind_named)]


class Labelled(BaseModel):
    text: str
    spans: list[_Span]


def read_labelled(path: Path) -> Iterator[Labelled]:
    with path.open("rb") as file:
        for record in (one for one in read_records(file, path.name) if one.reason != "skipped"):  # comments
            place = f"Record {record.number + 1} of {path}"
            try:
                one = Labelled.model_validate(record.fields)
            except ValidationError as error:
                first = error.errors()[0]
                cause = record.detail or f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
                raise UsageError(f"{place} is no labelled text ({cause}). Write one a line, as in: {_FORM}") from None
            if not all(span.start < span.end <= len(one.text) for span in one.spans):
                raise UsageError(
                    f"{place} has a span outside its text. Count characters from 0, and end after the last."
                )
            yield one


def measure(redactor: Redactor, texts: Iterable[Labelled]) -> dict[str, Any]:
    """JSON values. A span is found if no letter or digit of it is left. A finding is right if it touches a span."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    examples: dict[str, list[dict[str, Any]]] = {"missed": [], "wrong": []}
    for number, one in enumerate(texts, 1):
        data, findings = one.text.encode(), redactor.findings(one.text)
        labels = in_bytes(one.text, [Finding(span.start, span.end, span.kind) for span in one.spans])
        faults = {
            "missed": [label for label in labels if not _is_covered(data, label, findings)],
            "wrong": [f for f in findings if not any(f.start < label.end and label.start < f.end for label in labels)],
        }
        for name, spans in {"labelled": labels, "findings": findings, **faults}.items():
            for kind in (kind for span in spans for kind in (span.kind, "all")):
                counts[kind][name] += 1
        for name, own in faults.items():
            shown = own[: _MOST_EXAMPLES - len(examples[name])]
            examples[name] += [
                {"record": number, "kind": kind, "text": data[start:end].decode()} for start, end, kind in shown
            ]
    return {"kinds": {kind: _rates(counts[kind]) for kind in sorted(counts)}, **examples}


def _is_covered(data: bytes, label: Finding, findings: Sequence[Finding]) -> bool:
    left = set(range(label.start, label.end)).difference(*(range(one.start, one.end) for one in findings))
    return not any(data[at] > 127 or chr(data[at]).isalnum() for at in left)


def _rates(counts: Counter[str]) -> dict[str, float | None]:
    labelled, findings = counts["labelled"], counts["findings"]
    return {
        "labelled": labelled,
        "recall": 1 - counts["missed"] / labelled if labelled else None,
        "findings": findings,
        "precision": 1 - counts["wrong"] / findings if findings else None,
    }
