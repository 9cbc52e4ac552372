import pytest

from tests.support.lakes import articles
from tests.support.team import first_checkout


@pytest.fixture
def admin(tmp_path):
    """`news` has eight pages, at https://site0.example/ and so on, and web@1 is live."""
    box = first_checkout(tmp_path / "admin", {"news": {"license": "MIT"}}, {"web": {"sources": ["news"]}})
    box.land("news", [{"text": text, "url": f"https://site{n}.example/"} for n, text in enumerate(articles(8))])
    box.ok("build")
    return box


@pytest.fixture
def one(admin):
    return admin.enrol("one")


@pytest.fixture
def two(admin):
    return admin.enrol("two")
