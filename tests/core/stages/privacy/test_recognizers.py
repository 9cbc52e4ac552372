import subprocess
import sys

import pyarrow as pa
import pytest

from lake_core.settings.privacy import PiiSettings
from lake_core.stages.privacy.redaction import Redactor
from tests.support import ROOT

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "q7Zk2Lw9" + "Xc4Vb8Nm" + "1As5Df3G" + "h6Jt0Yu2Ie4R"
KEY_LINES = f"{RANDOM}{RANDOM}\n{RANDOM}=="
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))

# The part between « and » is replaced, and nothing else.
FOUND = {
    "EMAIL_ADDRESS": [
        "Write to «jo.o'neil+news@mail.example.co.uk».",
        "«józef@przykład.pl» pisze",
        "邮箱是«li@example.cn»谢谢",
        "«jo＠example.com»",
        "'«jo@example.org»'",
        "«jo@example.com».Thanks",
        "«jo@example.com»Phone",
        "«jo@corp.example»",
        "https://example.com/join?mail=«jo@example.org»&x=1",
        "https://example.com/join?mail=«jo%2Bx%40example.org»&x=1",
        "https://example.com/?next=%2Fa%3Fm%3D«jo%2540example.org»",
        'print("one\\n«jo@example.org»")',
        "«jo [at] example [dot] com»",
        "«jo(at)example.com»",
        "«jo {AT} example.com»",
        "«jo[@]example[.]com»",
        "«jo&#64;example.com»",
        "mail «jo dot smith at example dot com» today",
        "«jo AT example DOT org»",
        "«jo_at_example_dot_org»",
        "«jo.smith at gmail.com»",
        "Email: «jo @ example.com»",
    ],
    "PHONE_NUMBER": [
        "Tel. floor 3 «020 7946 0123»",
        "Flat 9 - «07700 900682»",
        "Tel. flat 9 – «020 7946 0684»",
        "Apt 7 «702 555 0155» call after six",
        "Ring room 18 «07911 123456» tonight.",
        "Bureau 12 «01 42 68 53 00» (téléphone)",
        "Our line has been since 2019 «020 7946 0123».",
        "«(415) 555-0132»",
        "«415.555.0132», «1-800-555-0199 ext. 12»",
        "«415‑555‑0132»",
        "Suite 100 «415-555-0132» 24 hours",
        "«+44 20 7946 0958»",
        "«+44 (0)20 7946 0958» 2024 2025",
        "«+4930901820»",
        "«+1.4155550132»",
        "(«+33 1 42 68 53 00»)",
        "«01 42 68 53 00»",
        "Tel.: «030 / 901820»",
        "Phone: «5550132», «5550133»",
        "Fax «555 0132» / «555 0133» / «555 0134»",
        "call me on «9472 7916»?",
        "«781 1704» office",
        "电话：«１３８１２３４５６７８»",
        "هاتف «٠١٢٣٤٥٦٧٨٩»",
        "tel:«%2B442079460958»",
    ],
    "CREDIT_CARD": [
        "«4111111111111111»",
        "«4111 1111 1111 1111» 12/29",
        "«5555-5555-5555-4444»",
        "«3782 822463 10005»",
        "«2223003122003222»",
        "«4222222222222»",
        "«30569309025904»",
        "«6205 5000 0000 0000 004»",
        "my card is «501800000009»",
        "pay?n=«4111+1111+1111+1111»",
    ],
    "IBAN_CODE": [
        "«DE89 3704 0044 0532 0130 00» BIC",
        "to «gb82west12345698765432».",
        "«BE68 5390 0754 7034» from them",
        "«NO9386011117947»",
        "«FR14\u00a02004\u00a01010\u00a00505\u00a00001\u00a03M02\u00a0606»",
    ],
    "US_SSN": ["«536-90-4399»", "SSN «536904399»", "«536 90 4399»", "social security no. «536.90.4399»"],
    "IP_ADDRESS": [
        "from «93.184.216.34».",
        "«93.184.216.34»:8080",
        "«8.8.8.8»",
        "DNS «8.8.4.4»",
        "[«2606:4700:4700::1111»]:443",
        "«2a00:1450:4001:081b:0000:0000:0000:200e»: refused",
        "::ffff:«93.184.216.34»",
    ],
    "SECRET": [
        f"a «{BEGIN}\n{KEY_LINES}\n{END}» b",
        f'"«{BEGIN}\\n{RANDOM}\\n{END}»\\n"',
        f"«{BEGIN}\n{KEY_LINES}»\nand it is cut short",
        f"«AKIA{RANDOM[:16].upper()}»",
        f"«ghp_{RANDOM}»",
        f"key='«sk-proj-{RANDOM}»'",
        f"«xoxb-1234-{RANDOM}»",
        f"«AIza{RANDOM[:35]}»",
        f"«hf_{RANDOM[:34]}»",
        f"«eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}»",
        f"Authorization: Bearer «{RANDOM}»",
        f"aws_secret_access_key = «{RANDOM}/abc»",
        "postgres://admin:«s3cr@t!»@db.example.com:5432/x",
        "redis://:«hunter2»@localhost",
        "https://example.com/login?user=jo&password=«hunter2»&x=1",
    ],
}

UNTOUCHED = [
    "The bytes are 12 01 42 68 53 00 in all.",
    "Totals 7 702 555 1550",
    "It costs $1,299,000.00, or 1 200 000 € or 12.500.000 €.",
    "The phone costs 1299000 won; phone sales were 12 000 000.",
    "Call on 2024-01-15 or 15.01.2024 or 01/15/2024 10:30, as in 2019-2020.",
    "ISBN 978-0-306-40615-7, ISBN 0-306-40615-2, ISBN 9780306406157",
    "version 2.6.32.71, v4.19.128.33, 1.2.3.4, Chrome/120.0.0.0, 10.0.19041.1, pkg==23.41.5.77",
    "1000+2000000=2001000, 250 + 12345678, and 900-300-1000 = -400",
    "commit 4111111111111111a3f9c2d7e8b1a0c4d5e6f708 and de89370400440532013000aa",
    "550e8400-e29b-41d4-a716-446655440000 and 00000000-0000-0000-4111-111111111111",
    "0.4111111111111111, +37.774929, -122.419416, 1700000000000",
    "4111111111111112 and DE89 3704 0044 0532 0130 01 and 000-12-3456",
    "192.168.1.20, 10.0.0.1, 127.0.0.1, 203.0.113.9, ::1, fe80::1, 1.3.6.1.4.1.311",
    "std::vector, x[2000::5], 2024:01:15 10:30:00",
    "logo@2x.png, react@18.2.0, @property, git@github.com:a/b.git, follow @jo.example",
    "Look at example dot com. We met at the dot com party. Tickets @ example.com",
    "Order number 12345678, zip 94107-1234, pages 1 2 3 4 5 6 7 8 9",
    "postgres://user:${PASSWORD}@db.example.com and https://example.com:8080/a",
    "sk-learn-is-a-library-for-machine-learning, api_key = load_the_key_from_vault_2()",
    f"A key begins with {BEGIN} and ends with {END}.",
]


def redact(text):
    redacted = Redactor(PiiSettings(), None).redact_text(pa.array([text]), prose=True)
    return redacted[0][0].decode() if redacted else text


@pytest.mark.parametrize(("kind", "marked"), [(kind, text) for kind, texts in FOUND.items() for text in texts])
def test_a_value_becomes_the_placeholder_of_its_kind(kind, marked):
    pieces = marked.replace("»", "«").split("«")
    assert redact("".join(pieces)) == f"<{kind}>".join(pieces[::2])


@pytest.mark.parametrize("text", UNTOUCHED)
def test_look_alikes_are_untouched(text):
    assert redact(text) == text


def test_screening_needs_no_socket_and_imports_presidio_only_for_a_candidate():
    code = """
import sys, pyarrow as pa
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit("went online"))
from lake_core.stages.privacy.stage import PiiSettings, screening_stage
stage = screening_stage(PiiSettings(), None)
stage.identity()
assert not {"numba", "presidio_analyzer"} & set(sys.modules)
stage.warm_up()
batch = pa.RecordBatch.from_pylist([{"text": "jo@example.org"}], pa.schema([(n, pa.string()) for n in stage.reads]))
assert stage.judge(batch).counts == {"EMAIL_ADDRESS": 1}
assert not {"spacy", "torch", "presidio_analyzer"} & set(sys.modules)
batch = pa.RecordBatch.from_pylist([{"text": "Card 4111 1111 1111 1111"}], batch.schema)
assert stage.judge(batch).counts == {"CREDIT_CARD": 1} and "presidio_analyzer" in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
