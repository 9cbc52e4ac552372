"""A sheet reads as it is shown, and ids and labels keep their digits."""

import io
import json
import zipfile

import openpyxl
import pytest
import xlwt
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from lake_core.stages.extract.files import read_records
from lake_core.stages.extract.sheets.number_formats import formatted
from tests.core.stages.extract import papers, samples
from tests.core.stages.extract.samples import read, texts
from tests.support.erasing import erase, problems, reproduced

SHOWN = [(0.075, "0.0%", "7.5%"), (2134, "00000", "02134"), (26.5 / 24, "[h]:mm", "26:30")]
SHOWN += [(1234.5, '"$"#,##0.00', "$1,234.50"), (45000, "d mmm yyyy", "15 Mar 2023"), (True, "General", "TRUE")]


def placed(rows, corner):
    """A cell is a value, or a value and its format."""
    for number, row in enumerate(rows, corner[0]):
        for column, cell in enumerate(row, corner[1]):
            yield number, column, *(cell if isinstance(cell, tuple) else (cell, "General"))


def xlsx(*rows, corner=(0, 0)):
    book = openpyxl.Workbook()
    for number, column, value, code in placed(rows, corner):
        book.active.cell(number + 1, column + 1, value).number_format = code
    return papers.saved(book.save)


def xls(*rows, corner=(0, 0)):
    book = xlwt.Workbook()
    sheet = book.add_sheet("a")
    for number, column, value, code in placed(rows, corner):
        sheet.write(number, column, value, xlwt.easyxf(num_format_str=code))
    return papers.saved(book.save)


def changed(data, part, old, new):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[part]
    return samples.zipped(parts | {part: parts[part].replace(old, new)})


def test_answers_are_published_as_the_sheet_shows_them(box):
    rows = [[f"What is figure {name}?", (value, code)] for name, (value, code, _) in zip("ABCDEF", SHOWN, strict=True)]
    box.configure({"a": {"kind": "chat"}}).land("a", files={"a.xlsx": xlsx(["question", "answer"], *rows)})
    assert box.cli("build", "--workers", 1).status == 0
    answers = [json.loads(row["messages"])[-1]["content"] for row in box.rows()]
    assert sorted(answers) == sorted(shown for *_, shown in SHOWN)


@pytest.mark.parametrize("make", [xlsx, xls])
@pytest.mark.parametrize("corner", [(0, 0), (3, 2)])
def test_formats_reach_the_right_cells(make, corner):
    rows = [['Two\n"lines"', (value, code)] for value, code, _ in SHOWN]
    assert texts(read("a", make(["note", "text"], *rows, corner=corner))) == [shown for *_, shown in SHOWN]


def test_an_open_workbook_gives_the_text_that_it_stores_beside_a_value():
    data = papers.open_workbook([["id", "text"], ["1", "7,5 %"], ["2", "###"]], empty_rows=2)
    for shown, value in (("7,5 %", 0.075), ("###", 12)):
        cell = '"string"><text:p>' + shown
        data = changed(
            data, "content.xml", cell.encode(), cell.replace('"string"', f'"float" office:value="{value}"').encode()
        )
    assert texts(read("a.ods", data)) == ["7,5 %", "12"]


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (2.675, "0.00", "2.68"),
        (0.256, "0%", "26%"),
        (0.5, "#.##", ".5"),
        (-0.001, "0.0", "0.0"),
        (-1234567, "#,##0", "-1,234,567"),
        (1234567, '0.0,, "M"', "1.2 M"),
        (-5.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$(5.50)"),
        (0, '#,##0;(#,##0);"-"', "-"),
        (-3, "0;[Red]-0", "-3"),
        (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
        (5550132, "[<=9999999]###-####;(###) ###-####", "555-0132"),
        (2025550132, "[<=9999999]###-####;(###) ###-####", "(202) 555-0132"),
        (42, '"INV-"0000', "INV-0042"),
        (1.5, 'General" kg"', "1.5 kg"),
        (99999, "0.00E+00", "1.00E+05"),
        (0.00012, "##0.0E+0", "120.0E-6"),
        (1.5, "# ?/?", "1 1/2"),
        (0.25, "# ?/8", "2/8"),
        (2, "# ?/?", "2"),
        (45000.6, "dddd, mmmm d, yyyy h:mm AM/PM", "Wednesday, March 15, 2023 2:24 PM"),
        (45000, "[$-407]dd.mm.yy", "15.03.23"),
        (45000, 'yyyy"年"m"月"d"日"', "2023年3月15日"),
        (1, "yyyy-mm-dd", "1900-01-01"),
        (86.42 / 86400, "mm:ss.0", "01:26.4"),
        (1.5, "[mm]:ss", "2160:00"),
        (45000, "[$-407]d. mmmm yyyy", None),
        (45000, "[$-F800]dddd, mmmm dd, yyyy", None),
        (1e300, "yyyy", None),
        (7, ";;;", None),
    ],
)
def test_number_formats(value, code, shown):
    assert formatted(value, code, False) == shown


def test_dates_may_count_from_1904():
    assert formatted(1, "yyyy-mm-dd", True) == "1904-01-02"


def test_a_raised_digit_in_a_cell_stays_apart():
    text = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6"), " litres")
    assert texts(read("a.xlsx", xlsx(["text"], [text]))) == ["10^6 litres"]


@pytest.mark.parametrize(
    ("cell", "key", "shown"),
    [
        ((42, "00000"), "00042", "00042"),
        ((42, '"INV-"0000'), "INV-0042", "INV-0042"),
        ((1234567, "#,##0"), "1234567", "1,234,567"),
        ((1.25, "0"), "1.25", "1"),
        ((123456, "0.0E+00"), "123456", "1.2E+05"),
        ((123456789012, "0.00E+00"), "123456789012", "123456789012"),
        ((0.075, "0.0%"), "0.075", "7.5%"),
    ],
)
def test_ids_and_labels_keep_their_digits(cell, key, shown):
    data = xlsx(["id", "text"], [cell, cell])
    row = read("a.xlsx", data)[0]
    assert (row["source_id"], row["text"]) == (key, shown)
    assert json.loads(read("a.xlsx", data, modality="table")[0]["metadata"]) == {"id": key, "text": key}


@pytest.mark.parametrize(
    ("stored", "key", "remarks"),
    [
        ("1234567890123456789", "1234567890123456789", None),
        ("1.23456789012346E+18", "1234567890123460000", ["long_numbers"]),
    ],
)
def test_a_long_id_has_the_digits_of_the_file_and_a_warning_if_those_are_cut(stored, key, remarks):
    data = changed(xlsx(["id", "text"], [77, "Hot"]), "xl/worksheets/sheet1.xml", b">77<", f">{stored}<".encode())
    row = read("a.xlsx", data)[0]
    assert (row["source_id"], row["remarks"]) == (key, remarks)


def test_formats_change_neither_the_records_nor_their_keys():
    plain, shown = (xlsx(["Total", (5, code)], ["text", "amount"], ["Clay", (7, code)]) for code in ("General", "$0"))
    one, other = (
        [(row["record"], row["reason"], row["key"]) for row in read("a", data, modality="table")]
        for data in (plain, shown)
    )
    assert one == other and [reason for _, reason, _ in one] == ["skipped", None, "skipped"]


def test_damaged_formats_leave_the_stored_values():
    data = changed(xlsx(["text"], [(0.5, "0%")]), "xl/styles.xml", b"</styleSheet>", b"</styleSheet><")
    record = next(read_records(io.BytesIO(data), "a.xlsx"))
    assert (record.fields, record.shown, record.remarks) == ({"text": "0.5"}, {}, ("formats_not_read",))


@pytest.mark.parametrize("sought", ["ZEPH-00421337", "2.71828182"])
def test_an_erasure_finds_what_is_shown_and_what_is_stored_and_the_rest_keeps_its_formats(box, sought):
    data = xlsx(
        ["text", "by", "score"], ["Gone", (421337, '"ZEPH-"00000000'), (2.71828182, "0.0")], [(0.075, "0.0%"), 1, 2]
    )
    box.configure({"a": {"quality": "none"}}).land("a", files={"a.xlsx": data})
    box.build()
    erase(box, containing=sought)
    assert box.texts() == ["7.5%"] and not problems(box, "web") and reproduced(box, "web")["same"]
