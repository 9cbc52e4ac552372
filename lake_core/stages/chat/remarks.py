"""What reading a source's conversations tells a person, from the counts that it left."""

from collections.abc import Iterator, Mapping

from lake_core.stages.extract.unused import counts_under, unused_warning

GUESSED_ROLES, UNKNOWN_ROLES, NUMERIC_LABELS = "guessed_roles", "unknown_roles", "numeric_labels"
_UNUSED = "unused_field:"
_FOR_UNUSED = (
    ". Under `chat`, name it as the `context`, `reasoning` or `answer` to make it part of the conversation, or list it "
    "in `ignore`."
)
_SAID = {
    "extracted:no_answer": "no answer, and so no place in a version. `lake ledger` lists their fields, of which `chat: "
    "{answer: NAME}` can name one",
    GUESSED_ROLES: "two speakers with names that are no roles. The first is taken as the user; `chat: {roles: "
    "{NAME: assistant}}` says which is which",
    UNKNOWN_ROLES: "a role other than system, user, assistant and tool. It is kept and not learned; `chat: {roles: "
    "{NAME: user}}` maps it",
    NUMERIC_LABELS: "a label of 0, which is taken as a bad answer and is not learned. Confirm that with `chat: {label: "
    "label}`, or leave the field out with `chat: {ignore: [label]}`",
}


def unused_field(name: str | None) -> str:
    return _UNUSED + (name or "")


def chat_warnings(place: str, counts: Mapping[str, int]) -> Iterator[str]:
    for name, said in _SAID.items():
        if count := counts.get(name):
            yield f"In {place}, {count:,} {'conversation has' if count == 1 else 'conversations have'} {said}."
    yield from unused_warning(place, counts_under(_UNUSED, counts), _FOR_UNUSED)
