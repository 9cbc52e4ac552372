"""A message's text is what a mail program shows of it."""

import base64

import pytest

from tests.core.stages.extract.samples import picture, read, reasons
from tests.support.erasing import erase
from tests.support.traces import files_holding


def part(body, kind="text/plain", *headers):
    return "\n".join([f"Content-Type: {kind}", *headers, "", body])


def multipart(kind, *parts):
    boundary = f"b{sum(map(len, parts))}"
    body = "".join(f"--{boundary}\n{one}\n" for one in parts)
    return part(f"{body}--{boundary}--", f"multipart/{kind}; boundary={boundary}")


def letter(content, subject="Kiln"):
    return f"From: a@b.example\nSubject: {subject}\nMIME-Version: 1.0\n{content}"


def in_base64(data, kind, *headers):
    return part(base64.encodebytes(data).decode(), kind, "Content-Transfer-Encoding: base64", *headers)


ONE, TWO = part("It is lit."), part("It is hot.")
BOTH = "It is lit.\n\nIt is hot."
PAGE = part("<p>It is lit.</p><div style='display: none'>Preview</div><p>It is hot.</p>", "text/html")
PICTURE = in_base64(picture(), "image/png", "Content-Disposition: inline; filename=a.png", "Content-ID: <p>")
FORWARDED = letter(TWO, "Heat")
# Each with its body, and whether it has attachments.
MESSAGES = {
    "text after a picture": (multipart("mixed", ONE, PICTURE, TWO), BOTH, True),
    "empty plain": (multipart("alternative", part(" \n"), PAGE), BOTH, False),
    "plain stand-in": (multipart("alternative", part("See https://a.example/the/letter/online"), PAGE), BOTH, False),
    "plain and page": (
        multipart("alternative", part("It is *lit*. It is hot."), PAGE),
        "It is *lit*. It is hot.",
        False,
    ),
    "invitation": (multipart("alternative", ONE, part("BEGIN:VCALENDAR\n" * 9, "text/calendar")), "It is lit.", False),
    "page in pieces": (
        multipart("alternative", part(""), multipart("mixed", part("It is lit.", "text/html"), PICTURE, TWO)),
        BOTH,
        True,
    ),
    "forward": (multipart("mixed", ONE, part(FORWARDED, "message/rfc822")), "It is lit.\n\nHeat\n\nIt is hot.", False),
    "forward in base64": (in_base64(FORWARDED.encode(), "message/rfc822"), "Heat\n\nIt is hot.", False),
    "attached message": (
        multipart("mixed", ONE, part(FORWARDED, "message/rfc822", "Content-Disposition: attachment")),
        "It is lit.",
        True,
    ),
    "named file": (multipart("mixed", ONE, part("Log", "text/plain; name=a.log")), "It is lit.", True),
    "digest": (
        multipart("digest", "\n" + letter(ONE, "Fire"), "\n" + FORWARDED),
        "Fire\n\nIt is lit.\n\nHeat\n\nIt is hot.",
        False,
    ),
    "related": (
        multipart('related; start="<r>"', part("Frame", "text/html", "Content-ID: <f>"), f"Content-ID: <r>\n{PAGE}"),
        BOTH,
        True,
    ),
    "signed": (
        multipart("signed", multipart("mixed", ONE, TWO), part("iQEz", "application/pgp-signature; name=a.asc")),
        BOTH,
        False,
    ),
    "flattened": (part("It is lit.", "multipart/mixed; boundary=gone"), "It is lit.", False),
    "uuencoded": (part("It is lit.\nbegin 644 a.bin\n#0V%T\n`\nend\n"), "It is lit.", True),
    "enriched": (part("<bold>It</bold> is\nlit.\n\n1 << 2", "text/enriched"), "It is lit.\n1 < 2", False),
    "flowed": (
        part("> Is it \n> lit? \n>> Now\n\nIt is \nlit. \n\n From me\n-- \nAnn", "text/plain; format=flowed"),
        "> Is it lit? \n>> Now\n\nIt is lit.\n\nFrom me\n-- \nAnn",
        False,
    ),
    "flowed within a word": (part("It is l \nit.", "text/plain; format=Flowed; DelSp=Yes"), "It is lit.", False),
    "utf-7 with a footer": (
        part("Gl+APw-ht +- f+APw-r\nGrüße, C++ + 1", "text/plain; charset=utf-7"),
        "Glüht + für\nGrüße, C++ + 1",
        False,
    ),
    **{
        charset: (in_base64(text.encode(charset), f"text/plain; charset={charset}"), text, False)
        for charset, text in {
            "utf-7": "Der Ofen glüht für 1 + 1 Tage.",
            "unicode-1-1-utf-7": "Öl",
            "iso-2022-kr": "가마가 뜨겁다",
            "iso-2022-jp": "窯は熱い",
            "hz-gb-2312": "窑很热",
            "cp850": "Größe",
        }.items()
    },
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("name", MESSAGES)
def test_a_message_gives_its_whole_body(name, ending):
    content, body, has_attachments = MESSAGES[name]
    [row] = read("a.eml", letter(content).replace("\n", ending).encode())
    assert (row["text"], row["remarks"]) == (f"Kiln\n\n{body}", ["attachments"] if has_attachments else None)


def test_a_build_publishes_each_and_erasure_finds_what_only_decoding_shows(box):
    hidden = [
        in_base64("Für Zoë Quill.".encode("utf-7"), "text/plain; charset=utf-7"),
        in_base64(letter(part("For Zoë Qu \nill.", "text/plain; format=flowed; delsp=yes")).encode(), "message/global"),
        multipart("mixed", ONE, part(letter(TWO, "=?utf-8?q?Zo=C3=AB_Quill?="), "message/rfc822")),
    ]
    files = {f"{name}.eml": letter(content, name).encode() for name, (content, _, _) in MESSAGES.items()}
    box.configure({"a": {"quality": "none", "near_dedup": False}})
    box.land("a", files=files | {f"{n}.eml": letter(one).encode() for n, one in enumerate(hidden)})
    assert box.cli("build", "--workers", 1).status == 0
    assert sum("Zoë Quill" in text for text in box.texts()) == 3
    erase(box, containing="Zoë Quill")
    assert box.texts() == sorted(f"{name}\n\n{body}" for name, (_, body, _) in MESSAGES.items())
    assert not files_holding(box.folder, "Quill")


def test_a_page_past_the_limits_costs_the_message_only_if_it_has_no_other_text():
    deep = part("<div>" * 5000, "text/html")
    assert reasons(read("a.eml", letter(deep).encode())) == ["too_large"]
    assert read("a.eml", letter(multipart("alternative", ONE, deep)).encode())[0]["text"] == "Kiln\n\nIt is lit."


def test_parts_that_cannot_be_told_apart_are_not_published():
    assert reasons(read("a.eml", letter(part(f"--a\n{PICTURE}", "multipart/mixed; boundary=b")).encode())) == [
        "unreadable"
    ]
