"""Documents, workbooks, books and mail, written by other people's libraries where there is one."""

import io
import json
import mailbox
from email.message import EmailMessage
from xml.sax.saxutils import escape

import docx
import openpyxl
import pyarrow as pa

from tests.core.stages.extract.samples import page, zipped


def saved(save):
    save(out := io.BytesIO())
    return out.getvalue()


def pdf(*pages, author="Someone", note="Seen"):
    """A page that is None has a drawing and no text."""
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "",
        f"<</Author({author})>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    for text in pages:
        content = "0 0 50 50 re f" if text is None else f"BT /F 10 Tf 20 700 Td ({text}) Tj ET"
        objects.append(f"<</Length {len(content)}>>stream\n{content}\nendstream")
        notes = f"/Annots[<</Type/Annot/Subtype/Text/Rect[0 0 9 9]/Contents({note})>>]"
        objects.append(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 4 0 R>>>>"
            f"{notes}/Contents {len(objects)} 0 R>>"
        )
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{' '.join(f'{6 + 2 * n} 0 R' for n in range(len(pages)))}]>>"
    return pdf_of(*objects, trailer="/Info 3 0 R")


def pdf_of(*objects, trailer=""):
    """The first object is the catalog."""
    out, table = "%PDF-1.4\n%\xe2\xe3\0\1\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, one in enumerate(objects, 1):
        table += f"{len(out):010} 00000 n \n"
        out += f"{number} 0 obj\n{one}\nendobj\n"
    trailer = f"trailer<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(out)}\n%%EOF"
    return (out + table + trailer).encode("cp1252")


def word(*paragraphs, table=(), author="Someone", footer=""):
    document = docx.Document()
    document.core_properties.author = author
    document.sections[0].footer.paragraphs[0].text = footer
    for text in paragraphs:
        paragraph = document.add_paragraph(text[:3])
        paragraph.add_run(text[3:]).bold = True
    if table:
        for row, cells in zip(document.add_table(len(table), len(table[0])).rows, table, strict=True):
            for cell, text in zip(row.cells, cells, strict=True):
                cell.text = text
    return saved(document.save)


def workbook(*sheets, cells=None, author="Someone"):
    book = openpyxl.Workbook()
    book.properties.creator = author
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    for name, value in (cells or {}).items():
        book.active[name] = value
    return saved(book.save)


def open_workbook(rows, empty_rows=0):
    names = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    lines = [f"<table:table-row>{''.join(cell.format(escape(one)) for one in row)}</table:table-row>" for row in rows]
    gap = f'<table:table-row table:number-rows-repeated="{empty_rows}"><table:table-cell/></table:table-row>'
    sheet = f'<table:table table:name="a">{(gap * bool(empty_rows)).join(lines)}</table:table>'
    content = f"<office:document-content {names}><office:body><office:spreadsheet>{sheet}</office:spreadsheet>"
    parts = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<manifest/>"}
    return zipped(parts | {"content.xml": content + "</office:body></office:document-content>"})


def book(*chapters, author="Someone"):
    """The chapters' files sort in the reverse of their reading order."""
    names = [f"text/part {9 - n}.xhtml" for n in range(len(chapters))]
    items = "".join(
        f'<item id="c{n}" href="{name.replace(" ", "%20")}" media-type="application/xhtml+xml"/>'
        for n, name in enumerate(names)
    )
    spine = "".join(f'<itemref idref="c{n}"/>' for n in range(len(names)))
    about = f"<metadata><title>Kilns</title><creator>{author}</creator></metadata>"
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfiles><rootfile full-path="b/c.opf"/></rootfiles></container>',
            "b/c.opf": f"<package>{about}<manifest>{items}</manifest><spine>{spine}</spine></package>",
            "b/style.css": "p {margin: 0}",
        }
        | {
            f"b/{name}": f"<html><head><title/></head><body><p>{text}</p></body></html>"
            for name, text in zip(names, chapters, strict=True)
        }
    )


def message(subject, text, *, encoding="base64", html=False, attachment=None, sender="Someone <a@b.example>"):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = sender, subject
    mail.set_content(page(text).replace("Home", "") if html else text, "html" if html else "plain", cte=encoding)
    if attachment:
        mail.add_attachment(attachment, filename="note.txt", cte="base64")
    return mail


def mbox(folder, *messages):
    box = mailbox.mbox(folder / "box")
    for one in messages:
        box.add(one)
    box.close()
    return (folder / "box").read_bytes()


def notebook(*cells, output=""):
    made = [{"cell_type": "code", "source": text.splitlines(True), "outputs": [{"text": [output]}]} for text in cells]
    return json.dumps({"cells": made, "nbformat": 4}, indent=1, ensure_ascii=False).encode()


def wiki(articles, editor="Someone", more=""):
    revision = "<revision><contributor><username>{}</username></contributor><text>{}</text></revision>"
    pages = [
        f"<page>\n<title>{title}</title><ns>0</ns><id>{n}</id>"
        f"{revision.format(editor, 'Old')}{revision.format(editor, escape(text))}</page>\n"
        for n, (title, text) in enumerate(articles.items(), 1)
    ]
    categories = '<namespace key="14" case="a">Kategorie</namespace>'
    site = f"<siteinfo><base>https://w.example/wiki/Main</base>{categories}</siteinfo>"
    return f'<mediawiki xmlns="urn:export">\n{site}\n{"".join(pages)}{more}</mediawiki>\n'.encode()


def arrow(rows, make=pa.ipc.new_stream, **options):
    table = pa.Table.from_pylist(rows)
    with make(out := io.BytesIO(), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=2)
    return out.getvalue()
