"""What reading a source's conversations tells a person, from the counts that it left."""

import re
from collections.abc import Iterator, Mapping

from lake_core.stages.extract.unused import counts_under, unused_warning

GUESSED_ROLES, UNKNOWN_ROLES, NUMERIC_LABELS = "guessed_roles", "unknown_roles", "numeric_labels"
PROMPTS, OTHER_CHOICES, CONTINUED, BRANCHES = "prompts", "other_choices", "continued", "branches"
_UNUSED, _PART = "unused_field:", "left_out_part:"
_FOR_UNUSED = (
    ". Under `chat`, name it as the `context`, `reasoning` or `answer` to make it part of the conversation, or list it "
    "in `ignore`."
)
_SAID = {
    "extracted:no_answer": "no answer, and no question that waits for one, and so no place in a version. `lake ledger` "
    "says why",
    "extracted:cut_short": "an answer that a limit or a filter cut short, and so no place in a version. `chat: {allow: "
    "[cut_short]}` keeps them",
    PROMPTS: "only a prompt, of which nothing is learned. If a field holds an answer to learn, name it, as in `chat: "
    "{answer: NAME}`",
    OTHER_CHOICES: "a response with several answers, of which only the first is read",
    CONTINUED: "a `previous_response_id`, so the turns before are not in the record",
    BRANCHES: "a message tree of which only the best-ranked path is read. For all paths, land the trees again, in a "
    "file of their own and a drop of another name",
    GUESSED_ROLES: "two speakers with names that are no roles. The first is taken as the user; `chat: {roles: "
    "{NAME: assistant}}` says which is which",
    UNKNOWN_ROLES: "a role other than system, user, assistant and tool. It is kept and not learned; `chat: {roles: "
    "{NAME: user}}` maps it",
    NUMERIC_LABELS: "a label of 0, which is taken as a bad answer and is not learned. Confirm that with `chat: {label: "
    "label}`, or leave the field out with `chat: {ignore: [label]}`",
}


def unused_field(name: str | None) -> str:
    return _UNUSED + (name or "")


def left_out_part(kind: str) -> str:
    """A name that looks like data is not repeated."""
    return _PART + (kind if re.fullmatch(r"[a-z][A-Za-z_-]{0,49}|reasoning\.[a-z]+", kind) else "")


def chat_warnings(place: str, counts: Mapping[str, int]) -> Iterator[str]:
    for name, said in _SAID.items():
        if count := counts.get(name):
            yield f"In {place}, {count:,} {'conversation has' if count == 1 else 'conversations have'} {said}."
    if parts := counts_under(_PART, counts):
        named = (f"{f'`{kind}`' if kind else 'one named like data'} in {count:,}" for kind, count in parts.items())
        yield f"Conversations of {place} have parts that are left out: {', '.join(named)}."
    yield from unused_warning(place, counts_under(_UNUSED, counts), _FOR_UNUSED)
