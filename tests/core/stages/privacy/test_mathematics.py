"""Mathematics, versions, section numbers and code stay. «» marks the personal data beside them, which must go."""

import re

import pyarrow as pa
import pytest

from lake_core.settings.privacy import PiiSettings
from lake_core.stages.privacy.redaction import Redactor
from tests.core.stages.privacy.test_files import marked
from tests.core.stages.privacy.test_secrets import KEY, screened
from tests.support import arithmetic

MATHEMATICS = [
    "The gain is 300(4.99-1.49)+800(6.25-2.10) = 4370 dollars.",
    "That leaves 220+350-480-125 = -35.",
    "So z = 7 +2000000 - 350000.",
    "Then 18+31 450 000 is the sum.",
    "It is about 4.1287e+94657055186 in size.",
    "Add (y)+64763283694 to both sides.",
    "f(x)=x^2+14155552671x+3",
    "x-177-46-5595",
    "Work out 4532015112830366\\times 12980.",
    "27.25 -9e+34 -30 5.0 20 330.0716",
    "4532015112830366 · 820607 = ?",
    "10!+447700900123",
    "100+212-555-1234",
    "800-555-1234 = -989",
    "x = 536-90-4399",
    "What is 4532015112830366 minus one?",
    "| 212 555 1340 |\n| -31 640 1200 |",
    "Der Umsatz lag bei 3.145.120.200 Euro.",
    "La población es de 1.210.193.122 habitantes",
]
NUMBERING = [
    "We turn to mail.\n\n12.7.5.1. Installing the server\n\nInstall the package.",
    "See below.\n\n85.1.1.2 netlib\n...............\n",
    "See section 4.2.31.7, and § 25.1.2.30 too.",
    "// According to 27.8.1.4 p11, as outlined in 22.2.2.2 [lib.locale.num.put]",
    "## [2.14.22.1] - 2020-01-01\n",
    "opencv-python==4.8.1.78",
    '[assembly: AssemblyFileVersion("3.25.117.42")]',
    'implementation "org.eclipse:jetty:9.4.51.22"',
    "kernel log messages:\n[4942145.150704] link is up",
]
CODE = [
    '__version__ = "4.2.0.1"',
    'assert str(gamma(x)) == "7.31e+12458010679"',
    "scores = a@b.mT",
    "y = x@self.weight.T + b",
    "r = ci_x @ self.ci_params",
    "h = x@w.in_proj",
    "h ^= 4532015112830366 * n;",
    "mpf((1, 4532015112830366, -53, 53))",
    "\tFEATURE_HANDSHAKE_AP_PSK               = 0x32\n\tFEATURE_HOST = 0xf\n",
    "static final long GENERIC_SECRET = 0x00000010L;",
    "SSLKeyExchange ke = shc.handshakeKeyExchange;",
    'String metaValue_PW = "\\u0e1b\\u0e32\\u0e40\\u0e25\\u0e32";',
    "derive(\n        secret, hash.name,\n        label, context,\n        size);",
    "\n\tvariable\tpassword\t$user\n\tvariable\tnational\t{[a-z]}\n",
]
BESIDE = [
    "https://shop.example/checkout/«4532015112830366»/ok",
    "So 2+2=4. Call «+1 415 555 2671» for help.",
    "The sum is 12+30. My number is «415-555-2671».",
    "Solve x^2=4 and text the answer to «+14155552671»",
    "What is 2+2? «415-555-2671»",
    "The answer is 42. My card is «4532015112830366».",
    "Maths tutor «+44 20 7946 0958» 2+2",
    "Jo Lee\nT «+ 34 612 345 678»",
    "Jo (sales)«+44 20 7946 0958»",
    "[«+14155552671», «+447700900123»]",
    'client.send(to="«+447700900123»", n=1+2)',
    "tel = «+14155552671»",
    "ssn = «536-90-4399»",
    "card = «4532015112830366»",
    'host = "«93.184.216.34»"  # version 2',
    "According to «45.33.32.156» the site is down",
    "«13.107.42.14» LinkedIn",
    "y = q@k.mT  # by «jo@lee.mt»",
    f'api_key = "«{KEY}»"; y = q@k.mT',
    'print("Write to\\n«jo@example.org» or \\u003C«bo@example.org»")',
]


@pytest.mark.parametrize("code", [False, True])
@pytest.mark.parametrize("text", [*MATHEMATICS, *NUMBERING, *CODE])
def test_it_stays(text, code):
    assert screened(text, code=code) == text


@pytest.mark.parametrize("template", BESIDE)
def test_personal_data_beside_it_goes(template):
    text, expected = marked(template)
    assert re.sub(r"<[A-Z_]{6,}>", "<>", screened(text)) == expected


def test_ten_thousand_sums_products_and_powers_stay():
    texts = arithmetic.texts(10_000)
    changed = Redactor(PiiSettings(), None).redact_text(pa.array(texts), prose=True)
    assert [texts[row] for row in changed] == []


def test_all_are_published_as_they_came(box):
    texts, program = [*MATHEMATICS, *NUMBERING], "\n".join(CODE[:5]) + "\n"
    box.configure({"notes": {"quality": "none", "near_dedup": False}, "code": {"kind": "code", "quality": "none"}})
    box.land("notes", texts)
    box.land("code", files={"a.py": program.encode()})
    box.build()
    assert sorted(text.strip() for text in box.texts()) == sorted(text.strip() for text in [*texts, program])
