"""What people come to the browser for, in Chromium, on a desktop and on a phone."""

import pytest
from PIL import Image

from lake_reader import training_run
from tests.support.lakes import Sandbox, articles
from tests.support.pictures import encoded, photo
from tests.support.screening import note
from tests.support.ui import browser_page, browsing

pytestmark = pytest.mark.slow

MENU = "\n".join(f"Home {word} Shop" for word in ("One", "Two", "Three", "Four", "Five") * 6)
OWN = " ".join(f"tale{number}" for number in range(20))
STAGE = (
    "from lake_core.plugins import stage\n\n@stage\ndef half(document):\n    return [{'text': document.text[:300]}]\n"
)


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("jobs") / "lake")
    (box.folder / "mine.py").write_text(STAGE)
    sources = {"chat": {"kind": "chat"}, "photos": {"modality": "image"}}
    sources["made"] = {"from_dataset": "news", "stages": "mine.py:half"}
    datasets = {"web": ["news", "chat"], "album": ["photos"], "news": ["news"], "halves": ["made"]}
    box.configure(sources, {name: {"sources": own} for name, own in datasets.items()})
    texts = articles(60)
    texts[0] += " Write to ida.brenner@northfield.co.uk or call (415) 682-4417."
    texts[1] += f" It goes {OWN}."
    box.land("news", [*texts, f"The shop sells all that a gardener needs in the spring.\n{MENU}"])
    box.land(
        "chat",
        [{"messages": [{"role": "user", "content": "Is it far?"}, {"role": "assistant", "content": "Two miles."}]}],
    )
    removed = {"blank.png": encoded(Image.new("RGB", (90, 90), "pink"), "PNG"), "cut.jpg": photo(5)[:700]}
    box.land("photos", files=removed | {"a.jpg": photo(1), "card.png": note("Tel. (415) 682-4417")})
    for name in datasets:
        box.build(name)
    with training_run("run", lake=box.folder, run_id="run-1") as run:
        run.log_model("parrot", step=sum(1 for _ in run.open("web@1").tokens(4096, 2)))
    with browsing(box, "web") as link:
        yield link


@pytest.fixture(scope="module", params=[1400, 390])
def page(request, links):
    with browser_page() as page:
        page.set_viewport_size({"width": request.param, "height": 800})
        page.goto(links)
        yield page


def go(page, links, path=""):
    page.goto(links.partition("?")[0] + path)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_judge_a_sources_redactions(page, links):
    go(page, links)
    page.get_by_role("link", name="news", exact=True).click()
    page.get_by_role("link", name="PHONE_NUMBER 1").click()
    assert (page.locator("mark").all_inner_texts(), page.locator("del").all_inner_texts()) == (
        ["<PHONE_NUMBER>"],
        ["(415) 682-4417"],
    )
    page.locator("article h3 a").click()
    assert page.locator("article del").all_inner_texts() == ["ida.brenner@northfield.co.uk", "(415) 682-4417"] and fits(
        page
    )


def test_sort_filter_and_sample_the_table_and_see_the_lines_that_failed(page, links):
    go(page, links, "table?source=news")
    first = page.locator("td.start").first.inner_text()
    page.get_by_text("Random sample").click()
    assert page.locator("td.start").first.inner_text() != first and fits(page)
    page.get_by_role("link", name="bytes").click()
    sizes = [int(text.replace(",", "")) for text in page.locator("td:nth-child(5)").all_inner_texts()]
    assert sizes == sorted(sizes) and len(sizes) == 48
    page.get_by_label("fate").select_option(label="removed (1)")
    page.get_by_role("button", name="Filter").click()
    page.locator("td.start a").click()
    assert "as in a menu" in page.inner_text("main") and page.locator("mark.fails").all_inner_texts() == MENU.split(
        "\n"
    )


def test_see_which_tokens_of_a_conversation_are_learned(page, links):
    go(page, links, "table?source=chat")
    page.locator("td.start a").click()
    [learned] = page.locator("mark.learned").all_inner_texts()
    assert learned.startswith("Two miles.") and fits(page)


def test_look_through_removed_pictures_and_at_a_covered_one_beside_its_original(page, links):
    go(page, links, "table?version=album&source=photos")
    page.get_by_label("fate").select_option("removed")
    page.get_by_role("button", name="Filter").click()
    page.wait_for_load_state("networkidle")
    assert page.locator("figure .fate").all_inner_texts() == ["heuristics:blank", "heuristics:undecodable"]
    assert page.evaluate("[...document.images].map(one => one.naturalWidth)") == [90, 320] and fits(page)
    page.get_by_role("link", name="Redactions").click()
    assert page.locator("figcaption").all_inner_texts() == ["Screened", "As it landed"] and fits(page)


def test_go_from_a_pasted_output_to_its_step_its_document_and_what_was_made_of_that(page, links):
    go(page, links)
    page.get_by_text("Trace a text").click()
    page.get_by_label("Text to trace").fill(f"<b>The model</b> said: {OWN.upper()}")
    page.get_by_role("button", name="Trace").click()
    assert page.locator("mark.hit").all_inner_texts() == [OWN.upper()] and fits(page)
    assert "The run run-1 read it at step" in page.inner_text("article") and "parrot" in page.inner_text("article")
    page.locator("article h3 a").click()
    assert page.locator("mark.hit").first.inner_text().startswith("tale0 tale1")
    page.locator("tr", has_text="halves@1").get_by_role("link").click()
    assert "Made from" in page.inner_text("main") and fits(page)
