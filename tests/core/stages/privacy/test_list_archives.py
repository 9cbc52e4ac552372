"""Addresses as the archives of mailing lists write them."""

import pyarrow as pa
import pytest

from lake_core.settings.privacy import PiiSettings
from lake_core.stages.privacy import finder
from lake_core.stages.privacy.redaction import Redactor

ARCHIVED = [
    "From {}  Tue Nov 17 09:12:44 2015\nFrom: {} (Ida Moss)\nDate: Tue, 17 Nov 2015",
    "Ida Moss {}\r\nTue Nov 17 09:12:44 UTC 2015",
    "> > To: {}, Tom <{}>,\n  {}\n> > Cc: {}",
    "*From:* {} [mailto:{}]",
    "To: " + "{}, " * 14 + "{}",
    "Signed-off-by: Ida Moss <{}>",
    "On Tuesday, {} wrote:\n> Is the tide in?",
    "On 17/11/15 09:12, {} wrote:",
    "On Tue, Nov 17, 2015 at 9:12 AM {}\nwrote:",
    "Le 17 nov. 2015, {} a écrit :",
    "{} (Ida Moss) writes:",
    "-- \n{} (Ida Moss)\n",
    "Tides mailing list\n{}\nhttps://example.org/listinfo",
    "E-mail: {}",
    "You can reach me at {}.",
]


def screened(text):
    found = Redactor(PiiSettings(), None).redact_text(pa.array([text]), prose=True)
    return found[0][0].decode() if found else text


@pytest.mark.parametrize("form", ARCHIVED)
@pytest.mark.parametrize(
    "address", ["skipper at example.org", "i_moss+tides2 at mail.example.co.uk", "ida\xa0at\xa0ex-2.de"]
)
def test_an_address_is_found_by_its_place(form, address):
    text = form.replace("{}", address)
    assert screened(text) == form.replace("{}", "<EMAIL_ADDRESS>")
    values = pa.array([f"{'Plain words. ' * 90}\n{text}\n{'Plain words. ' * 90}"])
    assert set(finder.find_built_in(values)[0]) == set(finder.find_built_in(values, finder.whole_texts)[0])


@pytest.mark.parametrize("address", ["ida.moss at example.org", "tides-request at lists.example.org"])
def test_an_address_is_found_by_its_name(address):
    assert screened(f"Ask {address} about it.") == "Ask <EMAIL_ADDRESS> about it."


@pytest.mark.parametrize(
    "text",
    [
        *(
            "Have a look at example.org",
            "It is available at python.org.",
            "hosted at github.com",
            "Shop at example.com",
        ),
        *("An engineer at example.com wrote:", "From prices at example.com we know more.", "<look at example.org now>"),
        *(
            "See setup.py at github.com",
            "Get Node.js at nodejs.org",
            "index.html at example.org",
            "v2.0 at example.org",
        ),
        *("From: the staff at example.org", "To: readers at example.org and elsewhere", "Contact us at example.org"),
        *("Author: editor at www.example.org", "Email: form at example.org/contact", "From: error at main.cpp"),
        *("The wiki.debian.org at example.org", "Tickets at example.org (Box Office)", "Subject: sale at example.org"),
    ],
)
def test_prose_stays(text):
    assert screened(text) == text
