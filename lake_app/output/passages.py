"""The passages of a traced text, for the terminal."""

from collections.abc import Mapping
from typing import Any

from lake_app.terminal import note, say
from lake_core.base.snippets import snippet
from lake_core.base.words import plural
from lake_core.lineage.texts import readers_in_words


def print_passages(answer: Mapping[str, Any]) -> None:
    documents = {document["id"]: document for document in answer["documents"]}
    for passage in answer["passages"]:
        say(f"{plural(passage['words'], 'word')}: {snippet(passage['text'])}")
        for document in map(documents.__getitem__, passage["ids"]):
            say(f"  {document['id']}  {document['url'] or ''}".rstrip())
            versions = (
                name + (" (withdrawn)" if name in document["withdrawn"] else "") for name in document["versions"]
            )
            say(f"    from {document['source']}, licence {document['license']}, in {', '.join(versions)}")
            for line in readers_in_words(document):
                say(f"    {line}")
        say()
    if not answer["passages"]:
        say("No live version has a passage of this text.")
    if not answer["complete"]:
        note("Some passages may be in further documents. --limit shows more.")
    note(
        f"Each passage of {answer['sure_from_words']} words or more is found, whatever its case, spacing and "
        "punctuation. `lake find` looks for shorter ones."
    )
