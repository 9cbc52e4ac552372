"""The page of one document."""

from itertools import accumulate

from lake_core.audit.explain import as_the_model_sees_it
from lake_core.lineage.family import relatives_of
from lake_core.review.browser.failing_lines import failing_lines
from lake_core.review.browser.marks import MarkedText, marked, with_differences, with_phrase, with_redactions
from lake_core.review.browser.request import Request, Values
from lake_core.review.browser.table import redactions_of
from lake_core.review.records import Place, Records
from lake_format.errors import LakeError

_MOST_CHARACTERS, _MOST_RELATIVES = 1_000_000, 50


def document(request: Request) -> Values:
    records, place = _by_id(request, request.query["id"]) if "id" in request.query else (request.records, request.place)
    [own], twin = records.documents([place]), None
    own["marked"] = _marked(records, own, request.query.get("text", ""))
    if own["duplicate_of"] and (found := _kept_as(request, own["duplicate_of"])):
        [twin] = found[0].documents([found[1]])
        own["marked"], twin["marked"] = with_differences(
            *((one["text"] or "")[:_MOST_CHARACTERS] for one in (own, twin))
        )
    relatives = next(relatives_of(request.lake, [own["id"]])) if own["id"] else {}
    is_kept_conversation = own["messages"] and not own["reason"]
    return {
        "document": own,
        "twin": twin,
        "metrics": records.metrics(place),
        "cut": records.lines_cut(place),
        "redactions": redactions_of(records, own),
        "relatives": {name: some[:_MOST_RELATIVES] for name, some in relatives.items() if some},
        "seen": is_kept_conversation
        and as_the_model_sees_it(request.lake, request.manifest, records.source, records.chunks[place[0]], place[1]),
    }


def _marked(records: Records, document: Values, phrase: str) -> list[MarkedText]:
    text = (document["text"] or "")[:_MOST_CHARACTERS]
    if phrase.strip():
        return with_phrase(text, phrase)
    if document["found"] and (original := records.before_screening(document["place"]).get("text")):
        return with_redactions(original[0][:_MOST_CHARACTERS], text)
    lines = text.split("\n")
    fails = failing_lines(records, document["place"], document["reason"] or "", lines)
    starts = accumulate((len(line) + 1 for line in lines), initial=0)
    return marked(
        text, ((at, at + len(line), "fails") for at, line, own in zip(starts, lines, fails, strict=False) if own)
    )


def _kept_as(request: Request, id: str) -> tuple[Records, Place] | None:
    places = ((records, records.kept_as(id)) for records in request.sources.values())
    return next(((records, place) for records, place in places if place), None)


def _by_id(request: Request, id: str) -> tuple[Records, Place]:
    if found := _kept_as(request, id):
        return found
    raise LakeError(f"{request.manifest.name} has no document with this id. It may have been erased.")
