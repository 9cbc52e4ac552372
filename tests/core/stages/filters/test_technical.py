import json

import pytest

from tests.core.stages.filters.samples import ARTICLE, public_records
from tests.support import ROOT, public_data

MANUAL = (
    """The store keeps each key with its value, and writes the store to disk when you close it.

| option | default |
|---|---|
| `size` | 10 |
| `mode` | 10 |

```
store = open_store(path)
store.put(key, value)
store.put(key, value)
```
- size
- mode
"""
    + "}\n" * 30
)


def test_lists_tables_and_code_do_not_count_against_a_text_and_stay(filters):
    [row] = filters.run([MANUAL], quality="technical")
    assert (row["reason"], row["text"]) == (None, MANUAL)
    assert filters.reasons([MANUAL], quality="gopher") == ["heuristics:repeated_lines"]


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (
            "Home\nAbout us\nWe use cookies to give you the best experience on our site, and you can refuse them." * 3,
            "little_content",
        ),
        (ARTICLE + "\nShoes" * 1000, "mostly_fragments"),
        (
            "Kettle marsh window parliament shoes library yellow cousin engine market whistle. " * 3,
            "few_function_words",
        ),
        (" ".join(f"The boiler and a boiler of {n}." for n in range(9)), "repeated_word"),
        (f"{ARTICLE}\n" * 5, "repeated_prose"),
        (" ".join(f"It is the qwrtz{c} and the zxcvb{c} sdfgh{c}." for c in "bcdfghjk"), "odd_words"),
        (ARTICLE, "no_subject"),
        (f"{MANUAL} Buy now! It is guaranteed!", "hype"),
    ],
    ids=lambda value: value[:20],
)
def test_each_rule_removes_something(filters, text, rule):
    assert filters.reasons([text], quality="technical") == [f"heuristics:{rule}"]


@pytest.mark.parametrize("name", ["tuning", "held_out"])
def test_it_removes_nine_in_ten_of_the_junk(filters, name):
    records = map(json.loads, (ROOT / f"benchmarks/junk/{name}.jsonl").read_bytes().splitlines())
    found = filters.reasons([one["text"] for one in records if one["kind"] != "technical"], quality="technical")
    assert found.count(None) <= 0.1 * len(found)


def test_it_keeps_nine_in_ten_documentation_pages(box):
    ids = [
        page["id"] for page in public_records("web-pages/ground-truth.jsonl.gz") if page["page_type"] == "documentation"
    ]
    box.configure({"docs": {"quality": "technical"}})
    box.land("docs", files={f"{id}.html.gz": public_data(f"web-pages/html/{id}.html.gz").read_bytes() for id in ids})
    assert box.build().documents >= 0.9 * len(ids)
