"""Text that cannot be decoded is never published, and a stray bad character costs nothing."""

import pytest

from tests.core.stages.extract import samples
from tests.core.stages.extract.samples import read, reasons

ENGLISH = "It’s the harbour’s oldest bridge, and the board didn’t want to close it before the town’s fair."
FRENCH = "Le conseil s'est réuni près du vieux pont, déjà fermé à la circulation depuis l'été dernier."
RUSSIAN = "Совет порта собрался в понедельник, чтобы решить судьбу старого моста."
CHINESE = "港务局星期一开会，决定如何处理那座旧桥。"


def misread(text, written="utf-8", taken="cp1252"):
    return text.encode(written).decode(taken, "ignore")


BAD = [
    (FRENCH.encode("cp1252").decode(errors="replace"), "U+FFFD"),
    ("\ufffd", "U+FFFD"),
    ("".join(chr(0xF000 + ord(one)) if one.islower() else one for one in ENGLISH), "private codes"),
    ("".join(chr(ord(one) % 8 + 1) if one in "aeiou" else one for one in ENGLISH), "control codes"),
    (misread(ENGLISH), "mojibake"),
    (misread(FRENCH), "mojibake"),
    (misread(misread(FRENCH)), "mojibake"),
    (misread(FRENCH, taken="mac_roman"), "mojibake"),
    (misread(RUSSIAN), "mojibake"),
    (misread(RUSSIAN, taken="cp1251"), "mojibake"),
    (misread(RUSSIAN, written="cp1251"), "mojibake"),
    (misread(CHINESE), "mojibake"),
]
GOOD = [
    ENGLISH,
    FRENCH,
    RUSSIAN,
    CHINESE,
    "Caf\ufffd au lait",
    f"{ENGLISH} CafÃ© \x07 \ue001",
    "\n".join([f"\uf0b7 {ENGLISH}"] * 5),
    "\x1b[31merror\x1b[0m \x1b[1mbold\x1b[0m\f",
    "„Der Fuß“, „der Gruß“ und „der Fluß“. « L'ÉTÉ\xa0» « passé\xa0» « fermé\xa0» NÃO SÃO",
    f"{FRENCH * 5}\nOn y lit Ã© pour é, Ã¨ pour è et Ã§ pour ç.",
    "Þjóðfélagið á Íslandi. Päätös jäätelöä ÷÷÷÷ ½½½½ ±±±±",
]


@pytest.mark.parametrize(("text", "cause"), BAD)
def test_it_is_refused_with_its_cause(text, cause):
    rows = read("a.jsonl", samples.jsonl([{"text": ENGLISH}, {"id": "7", "text": text}, {"text": FRENCH}]))
    assert reasons(rows) == [None, "undecodable", None]
    assert (rows[1]["source_id"], rows[1]["text"]) == ("7", None) and cause in rows[1]["detail"]


@pytest.mark.parametrize("text", GOOD)
def test_good_text_is_left_alone(text):
    assert samples.texts(read("a.jsonl", samples.jsonl([{"text": text}]))) == [text]


def test_a_conversation_is_refused_too():
    data = samples.jsonl([{"question": "Quand ?", "answer": misread(FRENCH)}])
    (row,) = read("a.jsonl", data, kind="chat")
    assert (row["reason"], row["messages"]) == ("undecodable", None)


def test_a_build_says_so_and_goes_on(box):
    page = f"<meta charset=iso-8859-1>{samples.page(RUSSIAN)}".encode("cp1251")
    files = {"a.txt": misread(FRENCH).encode(), "b.html": page, "c.txt": FRENCH.encode("cp1252")}
    box.configure({"a": {"quality": "none"}}).land("a", files=files)
    result = box.cli("build", "--workers", 1)
    assert result.status == 0 and "mojibake" in result.err
    assert box.texts() == [FRENCH]
    assert [row["reason"] for row in box.ledger() if row["reason"]] == ["extracted:undecodable"] * 2
