"""The letter for a person who asked for an erasure. It names no file, place, operator or reason."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lake_app.terminal import say
from lake_core.base.words import plural

_OUTCOMES = {
    "held": "A person has yet to decide whether you are meant. Until then, datasets that are built anew leave "
    "such records "
    "out, but those that were built before still have them.",
    "erased": "A person has looked at what we found, and we have erased it.",
    "released": "A person has looked at what we found, and decided that you are not meant.",
}


def print_letters(receipts: Sequence[Mapping[str, Any]]) -> None:
    letters = ("\n\n".join(textwrap.fill(text, 80) for text in _paragraphs(receipt)) for receipt in receipts)
    say(f"\n\n{'-' * 80}\n\n".join(letters))


def _paragraphs(receipt: Mapping[str, Any]) -> Iterator[str]:
    ticket = f", ticket {receipt['ticket']}" if receipt["ticket"] else ""
    yield f"Confirmation of erasure, reference {receipt['erasure']}{ticket}"
    opening = (
        f"Your request was recorded on {receipt['requested'][:10]}, and carried out on {receipt['finished'][:10]}."
    )
    if receipt["documents"]:
        yield from _what_went(receipt, opening)
    else:
        matches = "exactly matches" if receipt["held"] else "matches"
        yield (
            f"{opening} We searched our store of training data, and found no record that {matches} the details "
            f"you gave."
        )
    for outcome, count in sorted(receipt["held"].items()):
        yield f"We found {plural(count, 'record')} with similar details. {_OUTCOMES[outcome]}"
    if receipt.get("suppressed") and not receipt["lifted"]:
        yield (
            "New data that holds the details you gave will be held back from training. For this we keep them in a "
            "scrambled form, which can only be recognised by someone who has them."
        )
    if receipt["selectors"].get("image"):
        later = " A copy that arrives later will be held back from training, unless it is cropped or otherwise edited."
        yield (
            "We searched for the pictures that you gave and for copies of them, but not for other pictures of the same "
            f"person.{'' if receipt['lifted'] else later}"
        )
    if receipt["not_searched"]:
        yield f"We could not search all of {plural(len(receipt['not_searched']), 'file')}."
    if receipt.get("pictures_not_read"):
        yield f"We could not look for writing inside {plural(receipt['pictures_not_read'], 'picture')}."
    if receipt["still_in"]:
        yield f"Your details remain in {plural(receipt['still_in'], 'place')} that a person has to edit."
    if receipt["exports"] or receipt["not_owned"]:
        yield (
            f"Still to be deleted apart from the store: {plural(len(receipt['exports']), 'export')} and "
            f"{plural(receipt['not_owned'], 'file')} that the store read in place."
        )
    if lakes := receipt.get("lakes"):
        yield f"Copies in {plural(len(lakes), 'other store')} can no longer be trained on, and go when it is next used."
        yield "Models that were trained there are not counted in this letter."
    yield "This erasure does not reach backups, or other copies outside the store."


def _what_went(receipt: Mapping[str, Any], opening: str) -> Iterator[str]:
    them = "it" if receipt["documents"] == 1 else "them"
    yield (
        f"{opening} We erased {plural(receipt['documents'], 'record')} from our store of training data, and withdrew "
        f"{plural(len(receipt['withdrawn']), 'dataset version')} that held {them} and could still be read."
    )
    if receipt["runs"]:
        unfinished = len(receipt.get("runs_without_model", ()))
        also = f", and {plural(unfinished, 'training run')} with no model yet" if unfinished else ""
        yield (
            f"Trained on versions that held {them}: {plural(len(receipt['models']), 'model')}{also}. "
            "Erasing data does not change a model that was trained before."
        )
    else:
        yield f"We have no record of a model that was trained on a version that held {them}."
    others = [receipt.get(name, {}) for name in ("through_twins", "through_classifiers")]
    if indirect := {model for one in others for model in one.get("models", ())}:
        yield (
            "A similar document that we keep, or a filter that may have learned from your records, went into "
            f"{plural(len(indirect), 'model')}."
        )
