import gzip
import json

import pytest

from lake_format.errors import SettingsError

ENTRIES = ["Spam.example", "*.ads.example", "https://www.site.example/forum/", "site.example/p?id=7", "bücher.example"]


def rules(filters, urls, **settings):
    reasons = filters.reasons([{"text": "a", "url": url} for url in urls], quality="none", **settings)
    return [reason and reason.removeprefix("heuristics:") for reason in reasons]


@pytest.mark.parametrize(
    ("rule", "urls"),
    [
        ("blocked_domain", ["http://spam.example", "HTTPS://u:p@a.b.SPAM.example.:8080/x?y", "spam.example/x"]),
        ("blocked_domain", ["//ads.example", "http://xn--bcher-kva.example/", "http://BÜCHER.example"]),
        (
            "blocked_url",
            ["http://site.example/forum", "https://www.site.example/Forum/t/1?a#b", "site.example/%66orum"],
        ),
        ("blocked_url", ["http://site.example/p?id=7#top"]),
        (None, ["http://notspam.example", "http://spam.example.org", "http://ok.example/?to=spam.example"]),
        (None, ["http://spam.example@ok.example/", "http://site.example/forums", "http://site.example/p?id=70"]),
        (None, ["http://site.example", None, "", "http://[broken", "\n", "." * 9999 + "é" + "/" * 9999]),
    ],
)
def test_an_entry_blocks_what_is_under_it_and_nothing_else(filters, rule, urls):
    assert rules(filters, urls, block=ENTRIES) == [rule] * len(urls)


LIST = "# Ads\n\nspam.example  # since May\n0.0.0.0 ads.example more.example\n site.example/forum \n"


@pytest.mark.parametrize(
    "content",
    [
        LIST.encode(),
        LIST.replace("\n", "\r\n").encode("utf-8-sig"),
        LIST.encode("utf-16"),
        gzip.compress(LIST.encode()),
    ],
    ids=["plain", "windows", "utf-16", "gzip"],
)
def test_a_list_is_read_however_it_was_saved(filters, tmp_path, content):
    (tmp_path / "list").write_bytes(content)
    urls = ["spam.example", "more.example", "site.example/forum/1", "site.example", "0.0.0.0"]
    assert rules(filters, urls, block_lists=["list"]) == ["blocked_domain", "blocked_domain", "blocked_url", None, None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read the block list"),
        (b"a.example\n<html lang=en>\n", "Line 2 of the block list"),
        (gzip.compress(LIST.encode())[:-9], "damaged gzip"),
    ],
    ids=["missing", "not a list", "cut short"],
)
def test_an_unusable_list_is_refused_before_any_work(filters, tmp_path, content, message):
    if content:
        (tmp_path / "list").write_bytes(content)
    with pytest.raises(SettingsError, match=message):
        filters.stages(block_lists=["list"])["heuristics"].warm_up()


def test_entries_stay_out_of_the_identity(filters):
    assert "someone" not in json.dumps(filters.stages(block=["site.example/someone"])["heuristics"].identity())
