"""`lake trace --text`: from a text to the documents that share passages with it, and to the steps that read those."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lake_core.base.tasks import Engine, InlineEngine
from lake_core.lake import Lake
from lake_core.lineage.run_reports import take_reports
from lake_core.lineage.trace import Answer, from_documents
from lake_core.passages.fingerprints import RUN, SURE
from lake_core.passages.query import Query, Span, longest
from lake_core.passages.search import Match, search_passages
from lake_core.publishing.inventory import all_manifests, withdrawn_names
from lake_format.errors import UsageError

MOST_CHARACTERS = 2_000_000
_STEPS_SHOWN = 12
_JOINED = ("sources", "versions", "runs", "models", "models_that_read")


def trace_text(lake: Lake, text: str, *, most: int = 10, engine: Engine | None = None) -> Answer:
    """The `passages` of the text that live versions have, each with up to `most` of its `documents`. JSON values."""
    if len(text) > MOST_CHARACTERS:
        raise UsageError(f"The text has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. Split it.")
    query = Query(text.encode(errors="replace").decode())
    if query.words < RUN:
        raise UsageError(f"The text has {query.words} words, and tracing needs {RUN}. `lake find` takes fewer.")
    take_reports(lake)
    withdrawn = withdrawn_names(lake.published)
    live = [one for one in all_manifests(lake.published) if one.name not in withdrawn and not one.parts]
    matches = search_passages(lake, engine or InlineEngine(), live, query, most)

    holders: defaultdict[Span, dict[str, Match]] = defaultdict(dict)
    for match in matches.found:
        for span in match.spans:
            holders[span].setdefault(match.document["id"], match)
    shown = {span: sorted(holders[span])[:most] for span in longest(list(holders))}
    documents = {id: holders[span][id] for span, ids in shown.items() for id in ids}
    described = list(map(_described, documents.values(), from_documents(lake, list(documents))))
    return {
        "words": query.words,
        "sure_from_words": min(SURE, query.words) if query.is_short else SURE,
        "complete": matches.is_complete and all(len(holders[span]) <= most for span in shown),
        "passages": [
            {"text": query.text[span.start : span.end], **span._asdict(), "ids": ids} for span, ids in shown.items()
        ],
        "documents": described,
        **{name: _joined(described, name) for name in _JOINED},
    }


def _described(match: Match, traced: Answer) -> dict[str, Any]:
    own = {name: value for name, value in match.document.items() if name != "text"}
    return own | traced | {"found_in": match.shard.version}


def _joined(documents: Sequence[dict[str, Any]], name: str) -> list[str]:
    return sorted({value for document in documents for value in document[name]})


def readers_in_words(document: Mapping[str, Any]) -> Iterator[str]:
    """A line for each run that opened one of its versions, and one for the models."""
    for one in document["reads"]:
        steps = ", ".join(map(str, one["steps"][:_STEPS_SHOWN])) + (", ..." if len(one["steps"]) > _STEPS_SHOWN else "")
        verb = {True: f"read it at step{'s' * (len(one['steps']) > 1)} {steps}", False: "did not read it"}
        yield f"The run {one['run']} {verb.get(one['read'], 'may have read it')}."
    for answer, words in ((True, "read it"), (None, "may have read it")):
        if names := [one["model"] for one in document["model_reads"] if one["read"] is answer]:
            yield f"Models that {words}: {', '.join(names)}."
    if not document["reads"]:
        yield "No training run on record has opened a version with it."
