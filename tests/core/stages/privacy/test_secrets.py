"""Secrets by their names, national ids, phones in other languages, and stand-ins."""

import ast
import json
from xml.etree import ElementTree

import pyarrow as pa
import pytest
from hypothesis import given

from lake_core.settings.privacy import PiiSettings
from lake_core.stages.privacy.redaction import Redactor
from tests.support import national_ids
from tests.support.lakes import jsonl
from tests.support.personal_data import awkward_texts

KEY, WORD, BASE64 = "q7Zx2Lw9Rt4Vb8Nk1Hs6Jd3F", "Plum7&Otter", "QmFzZTY0IG9mIG5vdGhpbmcgYXQgYWxs"


def screened(text, *, code=False):
    found = Redactor(PiiSettings(), None, code=code).redact_text(pa.array([text]), prose=True)
    return found[0][0].decode() if found else text


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        *((line, KEY) for line in ('api_key      = "{}"', 'apiKey := "{}"', "'client_secret' => '{}',")),
        *((line, KEY) for line in ('TOKEN: Final[str] = "{}"', 'var authToken string = "{}"', "ENV SERVICE_KEY {}")),
        *((line, KEY) for line in ("<ApiKey>{}</ApiKey>", '<add key="MapsKey" value="{}"/>', "X-Api-Key: {}")),
        *((line, KEY) for line in ('os.getenv("SECRET_KEY_BASE", "{}")', "process.env.API_TOKEN || '{}'")),
        *((line, WORD) for line in ("password = {}", "DB_PASS='{}'", "  password: {}", "<password>{}</password>")),
        *((line, WORD) for line in ("- name: DB_PASSWORD\n  value: {}", "CREATE USER a IDENTIFIED BY '{}';")),
        *((line, WORD) for line in ("Server=db;User Id=sa;Password={};", 'db.setPassword("{}");', "run --password {}")),
        *((line, WORD) for line in ("machine a.example login me password {}", "curl -s -u me:{} localhost")),
        ("PuTTY-User-Key-File-3: ssh-rsa\nPrivate-Lines: 2\n{}\nPrivate-MAC: 00", f"{BASE64}\n{BASE64[:8]}"),
        ("Hi, my password is {}.", WORD),
        ('password = "{}"', "plum otter lamp 9"),
        ("see {}", "dckr_pat_" + KEY),
    ],
)
def test_a_secret_is_found_in_the_forms_of_code_and_config(line, secret):
    assert screened(line.format(secret)) == line.format("<SECRET>")


@pytest.mark.parametrize(
    "text",
    [
        *("password = args.password", "password: str = None", 'password = "${DB_PASSWORD}"', "token = get_token(a1)"),
        *('PASSWORD_FIELD = "user_password"', 'key = "ThisIsALongCamelCaseIdentifier"', f'public_key = "{KEY}"'),
        *("Enter your password: anything will do.", 'api_key = "YOUR_API_KEY_GOES_HERE_1"', f'key_id = "{KEY}"'),
        *("See astro-ph/0601001.", "hep-ph/9905221", "OID 1.3.6.1.4.1.311.21.7", "commonName has the OID 2.5.4.33"),
        *('AssemblyVersion("4.121.2.33")', "driver-23.41.77.102.jar", "Received block blk_-4111111111111111 of size"),
        *("z = x@self.weight.data", "A@np.dot(B)", "a@b.to(dev)", "sizes 256 512 1024", "Cell 126 663-676 2006"),
        *("Appelez avant le 12.03.2021", "The run took 046454286 steps."),
    ],
)
def test_what_only_looks_personal_stays(text):
    assert screened(text) == text


@pytest.mark.parametrize("scheme", national_ids.FORMS)
def test_a_national_id_needs_its_cue_and_its_check_digit(scheme):
    for sentence, number in national_ids.sentences(scheme, 8):
        assert screened(sentence) == sentence.replace(number, "<NATIONAL_ID>")
        assert "NATIONAL_ID" not in screened(f"Item {number} is in stock.")
    [wrong] = national_ids.numbers(scheme, 1, valid=False)
    assert "NATIONAL_ID" not in screened(national_ids.FORMS[scheme][2].format(wrong))


@pytest.mark.parametrize(
    ("sentence", "number"),
    [
        ("Vous pouvez me joindre au {}.", "0612345678"),
        ("Sie erreichen mich unter {}.", "0171 2345678"),
        ("Puedes llamarme al {}.", "612 345 678"),
        ("Ligue para {} hoje.", "(11) 91234-5678"),
        ("Chiamami al {}.", "347 123 4567"),
        ("Звоните по номеру {}.", "8 (912) 345-67-89"),
        ("请致电{}咨询", "13812345678"),
        ("اتصل على {}", "0501234567"),
        ("मोबाइल नंबर {}", "98765 43210"),
    ],
)
def test_a_phone_is_found_by_its_cue_in_the_main_languages(sentence, number):
    assert screened(sentence.format(number)) == sentence.format("<PHONE_NUMBER>")


def test_code_still_parses():
    first, last = (f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))
    key = f'("{first}\\n"\n "{BASE64}\\n" +\n b"{BASE64}".decode() + "{last}")'
    source = (
        f'card = 4111111111111111\nphone = 415-555-1132\nhost = "93.184.216.34"\nkey = {key}\nto = "jo@example.org"\n'
    )
    result = screened(source, code=True)
    assert len(ast.parse(result).body) == 5 and screened(result, code=True) == result
    assert not [value for value in ("4111", "555", "93.184", BASE64, "jo@") if value in result]
    assert ElementTree.fromstring(screened(f"<password>{WORD}</password>", code=True)).text == "REDACTED"
    assert screened("Try\n```\npay(4111111111111111)\n```\nor 4111111111111111.") == (
        "Try\n```\npay(1000000000000000)\n```\nor <CREDIT_CARD>."
    )


def test_a_number_in_a_tool_call_becomes_a_placeholder_in_valid_json():
    arguments = {"phone": 4155550132, "card": 4111111111111111}
    calls = json.dumps([{"arguments": arguments}, {"arguments": json.dumps(arguments)}])
    first, second = json.loads(Redactor(PiiSettings(), None).redact_json(pa.array([calls]))[0][0])
    assert first["arguments"] == json.loads(second["arguments"]) == {"phone": "<PHONE_NUMBER>", "card": "<CREDIT_CARD>"}


@given(awkward_texts)
def test_screened_code_has_nothing_more_to_find(text):
    once = screened(text, code=True)
    assert screened(once, code=True) == once


def test_recall_and_precision_are_measured_on_a_labelled_file(box):
    texts = [
        {
            "text": "Écrivez à jo@example.org or to Jo Lee",
            "spans": [{"start": 10, "end": 24, "kind": "EMAIL_ADDRESS"}, {"start": 31, "end": 37, "kind": "PERSON"}],
        },
        {"text": "The desk is help@example.org", "spans": []},
    ]
    (file := box.folder / "labelled.jsonl").write_bytes(b"# labelled by a model\n" + jsonl(texts))
    result = box.cli("screen", file, "--json").json
    assert result["kinds"]["all"] == {"labelled": 2, "recall": 0.5, "findings": 2, "precision": 0.5}
    assert [one["text"] for one in result["missed"] + result["wrong"]] == ["Jo Lee", "help@example.org"]
    box.configure({"a": {"pii": {"allow": "help@example.org"}}})
    assert box.cli("screen", file, "--source", "a", "--json").json["kinds"]["all"]["precision"] == 1
    file.write_bytes(jsonl([{"text": "Short", "spans": [{"start": 2, "end": 9, "kind": "X"}]}]))
    assert "Record 1" in box.cli("screen", file).err
