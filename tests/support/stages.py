"""Users' stages for tests. The first three are the manual's own examples."""

import re

from tests.support import ROOT
from tests.support.lakes import articles

HEADLINE, LONG_ENOUGH, MOOD = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/stages.md").read_text(), re.M | re.S)


def titled(count, seed=0):
    return [f"Title {number}\n{text}" for number, text in enumerate(articles(count, seed))]


def with_stage(box, body, source=None, **options):
    """Give the source `news` one stage, `mine`, whose one line is `body`. Options are Python source."""
    arguments = ", ".join(f"{name}={value}" for name, value in options.items())
    code = f"from lake_core.plugins import stage\n@stage({arguments})\ndef mine(given):\n    {body}\n"
    (box.folder / "mine.py").write_text(code)
    return box.configure({"news": {"stages": "mine.py:mine"} | (source or {})}, over=["news"])
