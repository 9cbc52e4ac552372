"""What reading a source's files tells a person, from the counts that it left."""

import re
from collections.abc import Iterator, Mapping

from lake_core.base.words import plural

UNUSED, GUESSED = "unused:", "guessed_encoding:"  # before a field's name, and before an encoding's
MANY_IN_ONE, PAGES_WITHOUT_TEXT, ATTACHMENTS = "many_in_one", "pages_without_text", "attachments"
UNDECODABLE_LINES, EMBEDDED_OBJECTS = "undecodable_lines", "embedded_objects"
LONG_NUMBERS, FORMATS_NOT_READ = "long_numbers", "formats_not_read"
HOLES, MOJIBAKE_REPAIRED = "sentences_with_holes", "mojibake_repaired"
NO_CAPTION, TEXT_BESIDE, ONLY_CAPTION = "no_caption", "text_beside_images", "only_caption"
# These are not said by themselves, but tell which advice is the right one.
EMPTY_FILE, NO_MAIN_TEXT, NO_URL, PICTURE = "empty_file", "no_main_text", "no_url", "picture_among_text"

# Of conversations.
GUESSED_ROLES, UNKNOWN_ROLES, NUMERIC_LABELS = "guessed_roles", "unknown_roles", "numeric_labels"
PROMPTS, OTHER_CHOICES, CONTINUED, BRANCHES = "prompts", "other_choices", "continued", "branches"
_UNUSED_IN_CHAT, _PART = "unused_field:", "left_out_part:"

FOR_PICTURES = "To publish the pictures, set `modality: image` on the source, and name it in a dataset's `sources`"

_MOST_NAMED = 12
_FOR_UNUSED_IN_CHAT = (
    ". Under `chat`, name it as the `context`, `reasoning` or `answer` to make it part of the conversation, or list it "
    "in `ignore`."
)
_FOR_UNUSED = ", `text_field` makes it the text, and `ignore_fields: [{example}]` leaves it out with no warning."
_SAID = {
    MANY_IN_ONE: (
        "file",
        "became one document where there seem to be many: one on each line, between separators or as XML elements. "
        "If so, save them as JSONL",
    ),
    PAGES_WITHOUT_TEXT: ("PDF", "had pages with no text layer, which are left out. Run OCR on them first"),
    UNDECODABLE_LINES: ("PDF", "had lines in a font with no map to Unicode, which are left out. OCR would read them"),
    EMBEDDED_OBJECTS: (
        "DOCX file",
        "had embedded objects, such as sheets or the old editor's equations, which are left out. "
        "Convert the equations in Word, and land the others as files",
    ),
    LONG_NUMBERS: (
        "row",
        "had a number of over 15 digits, of which a spreadsheet keeps only the first 15. If it is an id, export it "
        "again as text",
    ),
    FORMATS_NOT_READ: (
        "workbook",
        "had number formats that could not be read, so the cells give their stored values. Save it again as XLSX",
    ),
    MOJIBAKE_REPAIRED: (
        "document",
        "had mojibake, such as `Ã©` for `é`, which was undone. The program that wrote the files read UTF-8 as Latin-1",
    ),
    ONLY_CAPTION: ("picture", f"gave only the text that lies beside them. {FOR_PICTURES}"),
    ATTACHMENTS: ("message", "had attachments, which are left out. Land them as files to have them read"),
    HOLES: (
        "sentence",
        "had a template that only the wiki can expand, or broken markup. Such a sentence, aside or cell is left out. "
        "Land the wiki's pages as HTML to have them all",
    ),
}
_OF_CONVERSATIONS = {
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
    return _UNUSED_IN_CHAT + (name or "")


def left_out_part(kind: str) -> str:
    """A name that looks like data is not repeated."""
    return _PART + (kind if re.fullmatch(r"[a-z][A-Za-z_-]{0,49}|reasoning\.[a-z]+", kind) else "")


def warnings(place: str, counts: Mapping[str, int]) -> Iterator[str]:
    for name, said in _OF_CONVERSATIONS.items():
        if count := counts.get(name):
            yield f"In {place}, {count:,} {'conversation has' if count == 1 else 'conversations have'} {said}."
    if parts := _counts_under(_PART, counts):
        yield f"Conversations of {place} have parts that are left out: {', '.join(_with_counts(parts))}."
    yield from _unused_warning(place, _counts_under(_UNUSED_IN_CHAT, counts), _FOR_UNUSED_IN_CHAT)
    for name, (noun, said) in _SAID.items():
        if count := counts.get(name):
            yield f"In {place}, {plural(count, noun)} {said}."
    if counts.get(NO_CAPTION) and counts.get(TEXT_BESIDE):
        yield (
            f"In {place}, {plural(counts[NO_CAPTION], 'image')} got no caption, although text lies beside the images. "
            "Name a caption's file as its image is named, or list captions with a `file_name` in metadata.jsonl or "
            "metadata.csv. `text_field` names the field that holds the caption."
        )
    if guessed := _counts_under(GUESSED, counts):
        yield (
            f"In {place}, the encoding of {plural(sum(guessed.values()), 'file')} was guessed, "
            f"as {', '.join(guessed)}. If letters look wrong, save them as UTF-8."
        )
    yield from _unused_warning(place, _counts_under(UNUSED, counts), _FOR_UNUSED)


def _counts_under(prefix: str, counts: Mapping[str, int]) -> dict[str, int]:
    return {key.removeprefix(prefix): count for key, count in sorted(counts.items()) if key.startswith(prefix)}


def _unused_warning(place: str, unused: Mapping[str, int], advice: str) -> Iterator[str]:
    """`advice` follows that on `extra_fields`, and may name a field as `{example}`."""
    if not unused:
        return
    shown = _with_counts(unused)
    more = f" and {len(shown) - _MOST_NAMED} more" if len(shown) > _MOST_NAMED else ""
    example = next(filter(None, unused), "NAME")
    yield (
        f"Records of {place} have text that is not used: {', '.join(shown[:_MOST_NAMED])}{more}. "
        f"`extra_fields: [{example}]` keeps it as metadata{advice.format(example=example)}"
    )


def _with_counts(counts: Mapping[str, int]) -> list[str]:
    return [f"{f'`{name}`' if name else 'one named like data'} in {count:,}" for name, count in counts.items()]
