"""Documents, workbooks, books, mail, notebooks and wikis."""

import io
import json
from datetime import date

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lake_core.stages.extract.files import read_records
from lake_core.stages.extract.search_text import searchable
from lake_core.stages.extract.survivors import write_survivors
from tests.core.stages.extract import papers, samples
from tests.core.stages.extract.samples import COMPRESSORS, ROWS, TEXTS, read, reasons, texts
from tests.support.erasing import erase, problems, reproduced
from tests.support.traces import files_holding

CELLS = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
FIRST, SECOND = "The café’s kiln is hot.", "Señor García’s glaze is green."
BOTH = f"{FIRST}\n\n{SECOND}"
FILES = {
    "a.pdf": (papers.pdf(FIRST, SECOND), [BOTH]),
    "a.docx": (papers.word(FIRST, SECOND, table=[["a", "b"], ["1", "2"]]), [f"{FIRST}\n{SECOND}\na | b\n1 | 2"]),
    "a.epub": (papers.book(FIRST, SECOND), [BOTH]),
    "a.xlsx": (papers.workbook([["Quarterly export"], [], *CELLS[:2]], [CELLS[0], *CELLS[2:]]), TEXTS),
    "a.ods": (papers.open_workbook([["id", "text"], ["1", FIRST], ["2", SECOND]]), [FIRST, SECOND]),
    "a.ipynb": (papers.notebook(FIRST, "if hot:\n    wait()", output="900"), [f"{FIRST}\n\nif hot:\n    wait()"]),
    "a.eml": (papers.message("Grüße", FIRST).as_bytes(), [f"Grüße\n\n{FIRST}"]),
    "a.xml": (papers.wiki({"Kiln": FIRST, "Glaze": SECOND}), [f"Kiln\n\n{FIRST}", f"Glaze\n\n{SECOND}"]),
    "a.arrow": (papers.arrow(ROWS), TEXTS),
    "a.feather": (papers.arrow(ROWS, pa.ipc.new_file, compression="lz4"), TEXTS),
}
NAME = "Zephyrine"


@pytest.mark.parametrize("name", FILES)
def test_it_is_read_alone_under_another_name_compressed_and_in_an_archive(name):
    data, expected = FILES[name]
    forms = {name: data, "data": data, f"{name}.gz": COMPRESSORS["gz"](data), "all.zip": samples.zipped({name: data})}
    for own, content in forms.items():
        rows = read(own, content)
        assert texts(rows) == expected and set(reasons(rows)) <= {None, "skipped"}


@pytest.mark.parametrize("name", ["a.ipynb", "a.xml", "a.mbox"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_formats_as_other_systems_save_them(name, ending, encoding, tmp_path):
    letters = [papers.message("One", BOTH, encoding="8bit"), papers.message("Two", SECOND, encoding="quoted-printable")]
    data = papers.mbox(tmp_path, *letters) if name == "a.mbox" else FILES[name][0]
    assert texts(read(name, data.decode().replace("\n", ending).encode(encoding))) == texts(read(name, data)) != []


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=30)
@given(st.lists(st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 1, 10**6]), st.binary(max_size=2)), max_size=3))
def test_a_damaged_one_is_accounted_for_and_survives_a_rewrite(name, edits):
    data = FILES[name][0]
    for share, removed, added in edits:
        at = int(share * len(data))
        data = data[:at] + added + data[at + removed :]
    rows = read(name, data)
    assert rows and all(row["text"] if row["reason"] is None else row["detail"] for row in rows)
    write_survivors(io.BytesIO(data), name, [], out := io.BytesIO())
    assert read(name, out.getvalue()) == rows


def test_a_mailbox_gives_each_message_decoded(tmp_path):
    letters = [
        papers.message("Öl", "One.\n\nFrom here at 10:00 on.", encoding="8bit"),
        papers.message("Page", FIRST, html=True, encoding="quoted-printable"),
        papers.message("Parcel", SECOND, attachment="Inside"),
    ]
    rows = read("list", papers.mbox(tmp_path, *letters), extra_fields=["from"])
    assert texts(rows) == ["Öl\n\nOne.\n\nFrom here at 10:00 on.", f"Page\n\n{FIRST}", f"Parcel\n\n{SECOND}"]
    assert [(row["source_id"], row["remarks"]) for row in rows[1:]] == [("list/2", None), ("list/3", ["attachments"])]
    assert json.loads(rows[0]["metadata"]) == {"from": "Someone <a@b.example>"}


def test_a_patch_is_code_and_not_mail():
    patch = "From 1a2b Mon Sep 17 00:00:00 2001\nFrom: A <a@b.example>\nSubject: Mend\n\n-old\n+new\n"
    assert texts(read("a.patch", patch.encode(), kind="code")) == [patch]


def test_a_wiki_gives_its_articles_without_markup():
    markup = (
        "{{Infobox kiln|a=b}}A '''kiln''' fires [[Clay|clay]].<ref>A book</ref>[[File:K.jpg|thumb|A [[pot]]]]\n"
        "== Heat ==\n10<sup>3</sup> &amp; more\n{|\n|-\n| a || b\n|}\n[[Kategorie:Ovens]]__NOTOC__"
    )
    talk = "<page><title>Talk:Kiln</title><ns>1</ns><revision><text>Why?</text></revision></page><page><title></page>"
    rows = read("a.xml", papers.wiki({"Wood kiln": markup, "Oven": "#REDIRECT [[Kiln]]"}, more=talk))
    assert reasons(rows) == ["skipped", None, "skipped", "skipped", "unreadable"]
    assert rows[1]["text"] == "Wood kiln\n\nA kiln fires clay.\n\nHeat\n\n10^3 & more\n\na | b"
    assert (rows[1]["source_id"], rows[1]["url"]) == ("1", "https://w.example/wiki/Wood_kiln")


def test_a_sheet_of_notes_is_passed_over():
    rows = read("a.xlsx", papers.workbook([["Exported from the shop on Monday"], ["Do not edit"]], CELLS))
    assert texts(rows) == TEXTS and set(reasons(rows)) == {None, "skipped"}


def test_a_hidden_sheet_is_passed_over():
    book = openpyxl.load_workbook(io.BytesIO(papers.workbook(CELLS[:2], CELLS)))
    book.worksheets[-1].sheet_state = "hidden"
    assert texts(read("a.xlsx", papers.saved(book.save))) == TEXTS[:1]


def test_a_documents_numbers_stay_apart_and_hidden_text_stays_out():
    runs = [("", "10"), ('<vertAlign val="superscript"/>', "3"), ("<vanish/>", "unseen"), ('<vanish val="0"/>', " or ")]
    text = "".join(f"<r><rPr>{style}</rPr><t>{words}</t></r>" for style, words in runs)
    xml = f"<d><p>{text}<oMath><f><num><r><t>1</t></r></num><den><r><t>2</t></r></den></f></oMath></p></d>"
    assert texts(read("a.docx", samples.zipped({"word/document.xml": xml}))) == [r"10^3 or $\frac{1}{2}$"]


def test_what_wraps_words_keeps_them():
    assert texts(read("a.xml", papers.wiki({"Ure": "It is {{convert|12|km|mi|abbr=on}} long."}))) == [
        "Ure\n\nIt is 12 km long."
    ]
    assert texts(read("a.ipynb", papers.notebook("![A pot](data:image/png;base64,iVBORw0K)"))) == ["![A pot]()"]


def test_a_compressed_page_is_no_failed_download():
    page = samples.page(FIRST).encode()
    assert texts(read("a.html.gz", COMPRESSORS["gz"](page))) == [FIRST]
    assert "never downloaded" in read("a.jsonl.gz", page)[0]["detail"]


def test_a_workbooks_numbers_and_dates_are_as_it_shows_them():
    data = papers.workbook([["id", "score", "day"], [12, 0.1 + 0.2, date(2024, 1, 2)]])
    assert read("a.xlsx", data, modality="table")[0]["metadata"] == '{"id":"12","score":"0.3","day":"2024-01-02"}'


def test_pages_without_a_text_layer_are_remarked_on():
    (partly,), (wholly,) = read("a.pdf", papers.pdf(FIRST, None)), read("a.pdf", papers.pdf(None))
    assert (partly["text"], partly["remarks"]) == (FIRST, ["pages_without_text"])
    assert wholly["reason"] == "no_text" and "`ocr: true`" in wholly["detail"]
    assert not searchable(next(read_records(io.BytesIO(papers.pdf(None)), "a.pdf"))).complete


@pytest.mark.parametrize(
    ("name", "make", "advice"),
    [
        ("a.xlsx", lambda: papers.workbook(cells={"A1": "text", "XFD1048576": "far"}), "20,000,000 cells"),
        ("a.ods", lambda: papers.open_workbook([["text"], ["far"]], 10**9), "20,000,000 cells"),
        ("a.docx", lambda: samples.zipped({"word/document.xml": bytes(130 << 20)}), "limit"),
        ("a.epub", lambda: papers.book("<div>" * 5000), "4,000 deep"),
        ("a.pdf", lambda: papers.pdf(*["x"] * 10_001), "10,000 pages"),
        ("a.xml", lambda: papers.wiki({"Long": "word " * 500_000}), "2 MiB"),
        ("a.eml", lambda: b"From: a\n\n" + b"word\n" * (7 << 20), "32 MiB"),
        ("a.ipynb", lambda: papers.notebook("w" * (33 << 20)), "32 MiB"),
    ],
)
def test_each_has_limits(name, make, advice):
    row = read(name, make())[-1]
    assert row["reason"] in ("unreadable", "too_large") and advice in row["detail"]


def test_entities_are_not_expanded(tmp_path):
    (tmp_path / "secret").write_text("secret")
    xml = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]><d><p><t>Plain&e;</t></p></d>'
    assert texts(read("a.docx", samples.zipped({"word/document.xml": xml}))) == ["Plain"]


def hiding(tmp_path):
    """Files that hold the name where no document shows it, beside other people's records."""
    letters = [papers.message("One", "Hello.", attachment=f"For {NAME}"), papers.message("Two", "Kept letter.")]
    parcel = papers.message("Parcel", "See within.")
    parcel.add_attachment(papers.word(f"{NAME} signed."), "application", "octet-stream", filename="a.docx")
    return {
        "parcel.eml": parcel.as_bytes(),
        "author.pdf": papers.pdf("Gone one.", author=NAME),
        "note.pdf": papers.pdf("Gone two.", note=NAME),
        "footer.docx": papers.word("Gone three.", footer=NAME),
        "runs.docx": papers.word(f"{NAME} is gone."),
        "author.epub": papers.book("Gone four.", author=NAME),
        "a.xlsx": papers.workbook([["text", "by"], ["Gone five.", NAME], ["Kept row.", "A"]], author=NAME),
        "output.ipynb": papers.notebook("gone()", output=NAME),
        "a.mbox": papers.mbox(tmp_path, *letters),
        "editor.xml": papers.wiki({"Gone": "Six."}, editor=NAME),
        "a.arrow": papers.arrow([{"text": "Gone seven.", "by": NAME}, {"text": "Kept arrow.", "by": "A"}]),
        "both.zip": samples.zipped({"1.pdf": papers.pdf(f"By {NAME}"), "2.pdf": papers.pdf("Kept paper.")}),
    }


def test_an_erasure_reaches_into_each_format(box, tmp_path):
    box.configure({"papers": {"quality": "none"}}).land("papers", files=hiding(tmp_path))
    box.build()
    assert len(box.texts()) == 16
    assert erase(box, containing=NAME)["not_searched"] == []
    assert box.texts() == ["Kept arrow.", "Kept paper.", "Kept row.", "Two\n\nKept letter."]
    assert not files_holding(box.folder, NAME) and not problems(box, "web") and reproduced(box, "web")["same"]
