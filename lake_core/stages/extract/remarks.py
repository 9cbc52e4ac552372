"""What reading a source's files tells a person, from the counts that it left."""

from collections.abc import Iterator, Mapping

from lake_core.base.words import plural
from lake_core.stages.chat.remarks import chat_warnings
from lake_core.stages.extract.unused import counts_under, unused_warning

UNUSED, GUESSED = "unused:", "guessed_encoding:"  # before a field's name, and before an encoding's
MANY_IN_ONE, PAGES_WITHOUT_TEXT, ATTACHMENTS = "many_in_one", "pages_without_text", "attachments"
UNDECODABLE_LINES, EMBEDDED_OBJECTS = "undecodable_lines", "embedded_objects"
LONG_NUMBERS, FORMATS_NOT_READ = "long_numbers", "formats_not_read"
HOLES, MOJIBAKE_REPAIRED = "sentences_with_holes", "mojibake_repaired"
NO_CAPTION, TEXT_BESIDE = "no_caption", "text_beside_images"
# These are not said by themselves, but tell which advice is the right one.
EMPTY_FILE, NO_MAIN_TEXT, NO_URL = "empty_file", "no_main_text", "no_url"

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
    ATTACHMENTS: ("message", "had attachments, which are left out. Land them as files to have them read"),
    HOLES: (
        "sentence",
        "had a template that only the wiki can expand, or broken markup. Such a sentence, aside or cell is left out. "
        "Land the wiki's pages as HTML to have them all",
    ),
}


def warnings(place: str, counts: Mapping[str, int]) -> Iterator[str]:
    yield from chat_warnings(place, counts)
    for name, (noun, said) in _SAID.items():
        if count := counts.get(name):
            yield f"In {place}, {plural(count, noun)} {said}."
    if counts.get(NO_CAPTION) and counts.get(TEXT_BESIDE):
        yield (
            f"In {place}, {plural(counts[NO_CAPTION], 'image')} got no caption, although text lies beside the images. "
            "Name a caption's file as its image is named, or list captions with a `file_name` in metadata.jsonl or "
            "metadata.csv. `text_field` names the field that holds the caption."
        )
    if guessed := counts_under(GUESSED, counts):
        yield (
            f"In {place}, the encoding of {plural(sum(guessed.values()), 'file')} was guessed, "
            f"as {', '.join(guessed)}. If letters look wrong, save them as UTF-8."
        )
    yield from unused_warning(place, counts_under(UNUSED, counts), _FOR_UNUSED)
