"""Text that cannot be decoded is never published, and a stray bad character costs nothing."""

import pytest

from tests.core.stages.extract import samples
from tests.core.stages.extract.samples import read, reasons
from tests.support.erasing import erase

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
    (RUSSIAN.encode("cp1251").decode(errors="replace"), "U+FFFD"),
    (misread(FRENCH, taken="mac_roman"), "mojibake"),
    (misread(RUSSIAN, taken="cp1251"), "mojibake"),
    (misread(RUSSIAN, written="cp1251"), "mojibake"),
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
    'def clean(s):\n    if "\ufffd" in s:\n        s = s.replace("\ufffd", "")\n    return s.strip("\ufffd\\n\ufffd")',
    """FIXES = {"â€™": "'", "Ã©": "e", "Ã¨": "e", "Ã§": "c"}""",
    "I get donâ€™t and itâ€™s and cafÃ© in my output. Your file is UTF-8, and you read it in another encoding.",
    "My page shows caf\ufffd, na\ufffdve and se\ufffdor. That is the replacement character, which a decoder writes.",
    "àáâãäå ÀÁÂÃÄÅ èéêë ìíîï òóôõö ùúûü",
    "N\bNA\bAM\bME\bE\n    ls",
    "8=FIX.4.2\x019=178\x0135=8\x01 is how a message of this protocol begins.",
]


@pytest.mark.parametrize(("text", "cause"), BAD)
def test_it_is_refused_with_its_cause(text, cause):
    rows = read("a.jsonl", samples.jsonl([{"text": ENGLISH}, {"id": "7", "text": text}, {"text": FRENCH}]))
    assert reasons(rows) == [None, "undecodable", None]
    assert (rows[1]["source_id"], rows[1]["text"]) == ("7", None) and cause in rows[1]["detail"]


@pytest.mark.parametrize("text", GOOD)
def test_good_text_is_left_alone(text):
    assert samples.texts(read("a.jsonl", samples.jsonl([{"text": text}]))) == [text]


@pytest.mark.parametrize("text", [ENGLISH, FRENCH, RUSSIAN, CHINESE])
@pytest.mark.parametrize("times", [1, 2])
def test_utf8_that_was_read_as_latin1_is_repaired(text, times):
    given = misread(text if times == 1 else misread(text, taken="latin-1"), taken="latin-1")
    rows = read("a.jsonl", samples.jsonl([{"text": given}, {"text": FRENCH}]))
    assert [(row["text"], row["remarks"]) for row in rows] == [(text, ["mojibake_repaired"]), (FRENCH, None)]


def test_an_erasure_finds_a_name_that_was_repaired(box):
    rows = [{"text": misread(f"{RUSSIAN} Зефирина Глебова", taken="latin-1")}, {"text": misread(FRENCH)}]
    box.configure({"a": {"quality": "none"}}).land("a", files={"a.jsonl": samples.jsonl(rows)})
    box.build()
    assert box.texts() == [FRENCH, f"{RUSSIAN} Зефирина Глебова"]
    erase(box, containing="Зефирина Глебова")
    assert box.texts() == [FRENCH]


def test_a_conversation_is_refused_too():
    data = samples.jsonl([{"question": "Quand ?", "answer": misread(FRENCH)}])
    (row,) = read("a.jsonl", data, kind="chat")
    assert (row["reason"], row["messages"]) == ("undecodable", None)


def test_a_build_says_so_and_goes_on(box):
    page = f"<meta charset=iso-8859-1>{samples.page(RUSSIAN)}".encode("cp1251")
    files = {"a.txt": misread(RUSSIAN, taken="cp1251").encode(), "b.html": page, "c.txt": FRENCH.encode("cp1252")}
    box.configure({"a": {"quality": "none"}}).land("a", files=files)
    result = box.cli("build", "--workers", 1)
    assert result.status == 0 and "mojibake" in result.err
    assert box.texts() == [FRENCH]
    assert [row["reason"] for row in box.ledger() if row["reason"]] == ["extracted:undecodable"] * 2
