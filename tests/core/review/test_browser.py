import http.client

import pytest

from tests.core.stages.filters.samples import ARTICLE, GERMAN
from tests.support.erasing import MARKER, erase
from tests.support.lakes import Sandbox, articles
from tests.support.ui import AUTHORIZATION, TOKEN, browser_page, browsing

pytestmark = pytest.mark.slow

HOSTILE = "</div><script>document.title='run'</script><img src=x onerror=\"document.title='run'\"><b>{{ 7 * 7 }}</b>"
SHORT = [" ".join(text.split()[:words]) for words, text in zip(range(30, 42), articles(12, 1), strict=True)]
STOP_WORDS = ["the", "be", "to", "of", "and", "that", "have", "with"]
SOURCES = {"chat": {"kind": "chat"}, "news": {"languages": "en", "stop_words": STOP_WORDS}}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("browse") / "lake").configure(SOURCES)
    long = articles(1, 2, 8)[0]
    hostile = {"url": f"javascript:{HOSTILE}", "text": f"{ARTICLE}\n{HOSTILE}"}
    box.land("news", [*SHORT, GERMAN, long, f"{long} Thanks.", hostile, f"{articles(1, 3)[0]} {MARKER}"])
    box.land("chat", [{"messages": [{"role": "user", "content": HOSTILE}, {"role": "assistant", "content": "No."}]}])
    box.build()
    with browsing(box, "web") as link:
        yield box, link.partition("?")[0], link


@pytest.fixture(scope="module")
def page(site):
    with browser_page() as page:
        page.goto(site[2])
        yield page


def get(url, path="/", **headers):
    headers = AUTHORIZATION | headers
    connection = http.client.HTTPConnection(url.split("/")[2])
    connection.request("GET", path, headers={name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    return response.status, response.read().decode()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("width", [1400, 390])
def test_find_the_rule_that_removes_most_read_its_documents_and_try_another_limit(site, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(site[1])
    assert "curated zone" in page.inner_text("body")
    page.locator("tr", has_text="news").get_by_text("heuristics:too_short").click()
    assert page.locator("article .text").all_inner_texts()[:5] == SHORT[:5]
    assert (page.locator("svg", has_text="limit 50").count(), fits(page)) == (1, True)
    page.get_by_text("Next").click()
    assert page.locator("article .text").all_inner_texts() == SHORT[10:]
    page.get_by_label("Limit").fill("38")
    page.get_by_text("Try it").click()
    page.wait_for_url("**limit=38")
    assert "would remove 8 in place of 12" in page.inner_text(".result")
    assert "still remove 1 as few_stop_words" in page.inner_text(".result")
    assert "too_short: 38" in page.inner_text("pre")
    assert (page.locator("article .text").all_inner_texts(), fits(page)) == (SHORT[:8:-1], True)


def test_markup_shows_as_text_a_conversation_as_turns_and_a_copy_beside_its_twin(site, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(site[1])
    page.get_by_label("Words to find").fill(HOSTILE)
    page.get_by_role("button", name="Find").click()
    for link in [one.get_attribute("href") for one in page.locator("article h3 a").all()]:
        page.goto(site[1] + link[1:])
        assert HOSTILE in page.inner_text("article .text")
        assert (page.locator("script, img").count(), page.title(), fits(page)) == (0, "web@1", True)
    page.goto(f"{site[1]}documents?source=chat")
    assert page.locator(".turn b").all_inner_texts() == ["user", "assistant"]
    page.goto(f"{site[1]}documents?source=news&fate=near_dedup")
    page.get_by_text("beside its twin").click()
    one, other = sorted(page.locator("article .text").all_inner_texts())
    assert other == f"{one} Thanks."


def test_the_report_can_be_read_on_a_phone(site, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"file://{site[0].cli('report', 'web@1', '--json').json['path']}")
    assert {"Token share", "Funnel of news", "Funnel of chat"} <= set(page.locator("h3").all_inner_texts())
    scales = page.evaluate("[...document.querySelectorAll('svg')].map(one => one.getScreenCTM().a)")
    assert (min(scales) >= 1, fits(page)) == (True, True)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "127.0.0.1.evil.example"},
        {"Origin": "http://evil.example"},
        {"Sec_Fetch_Site": "cross-site"},
    ],
)
def test_other_hosts_and_origins_are_refused(site, headers):
    assert (get(site[1])[0], get(site[1], **headers)[0]) == (200, 403)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/measures?source=news", 200),
        ("/measure?source=news&key=language:low_score&near=0.5&skip=1e99", 200),
        ("/measure?source=news&key=heuristics:too_short&limit=nan", 400),
        ("/measure?source=news&key=heuristics:fragments&limit=30", 400),
        ("/document?source=news&row=999", 404),
        ("/source?source=<b>", 404),
        ("/../lake.yaml", 404),
    ],
)
def test_odd_addresses_get_a_message(site, path, status):
    assert get(site[1], path)[0] == status


def test_it_follows_new_versions_and_erasures(site):
    box, url, _ = site
    assert "<article" in get(url, f"/find?text={MARKER}")[1]
    erase(box, containing=MARKER)
    for path in (f"/find?text={MARKER}", f"/find?text={MARKER}&version=web@1"):
        assert "There are none" in get(url, path)[1]
    assert "in web@1" in get(url, "/source?source=news")[1]


@pytest.mark.parametrize("path", ["/", "/find?text=the", "/documents?source=news", "/?token=a-guess"])
def test_another_user_of_the_machine_is_refused(site, path):
    for headers in ({"Authorization": ""}, {"Authorization": "Bearer a-guess"}, {"Authorization": "", "Cookie": "a=b"}):
        status, body = get(site[1], path, **headers)
        assert status == 401 and "news" not in body
    assert get(site[1], f"/?token={TOKEN}", Authorization="")[0] == 200
