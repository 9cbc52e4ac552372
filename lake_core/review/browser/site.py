"""From an address to its page."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlencode

import orjson

from lake_core.base.tasks import Engine
from lake_core.lake import Lake
from lake_core.reports.templates import templates
from lake_core.review.browser import pages
from lake_core.review.browser.document import document
from lake_core.review.browser.pictures import picture
from lake_core.review.browser.request import Request, Values, Versions
from lake_core.review.browser.table import redactions, table
from lake_core.review.like import has_embeddings
from lake_core.review.reasons import measure_in_words, reason_in_words
from lake_core.review.records import CURATED
from lake_core.stages.chat import plain
from lake_format.errors import LakeError

_OF_SOURCES = (pages.sources, pages.source, pages.documents, pages.measures, pages.measure, table, redactions)
_PAGES: dict[str, Callable[[Request], Values]] = {
    page.__name__: page for page in (*_OF_SOURCES, document, pages.find, pages.trace)
}


class Site:
    def __init__(self, lake: Lake, engine: Engine, ref: str) -> None:
        """A `ref` with no number follows the latest version."""
        self._lake, self._ref, self._versions = lake, ref, Versions(lake, engine)
        self._versions.records(lake.published.manifest(ref).name)

    def page(self, path: str, query: Mapping[str, str]) -> str:
        name = path.strip("/") or "sources"
        if name not in _PAGES:
            raise LakeError("There is no such page.")
        request = self._request(query)
        manifest = request.manifest
        frame = {
            "version": manifest.name,
            "notice": self._lake.published.notice(manifest.dataset, manifest.number),
            "has_embeddings": has_embeddings(manifest),
        }
        return _render(name, _PAGES[name](request) | frame | {"query": query})

    def picture(self, query: Mapping[str, str]) -> bytes:
        return picture(self._request(query))

    def problem(self, message: str) -> str:
        frame: Values = {"version": self._ref, "notice": None, "has_embeddings": False, "query": {}}
        return _render("problem", frame | {"message": message})

    def _request(self, query: Mapping[str, str]) -> Request:
        return Request(self._versions, self._lake.published.manifest(query.get("version", self._ref)), query)


def _turns(messages: str | None) -> list[tuple[str, str]]:
    """Each one's role, and what it says."""
    found = orjson.loads(messages or "[]")
    return [(role.removesuffix(": "), said) for role, said in plain.paragraphs(found, reasoning=True)]


def _render(name: str, values: Values) -> str:
    def link(page: str, base: Mapping[str, Any] | None = None, **own: Any) -> str:
        """It stays within the version that the address names."""
        fields = {"version": values["query"].get("version"), **(base or {}), **own}
        return f"/{page}?{urlencode({name: value for name, value in fields.items() if value is not None})}"

    helpers = {"link": link, "turns": _turns, "reason_in_words": reason_in_words, "measure_in_words": measure_in_words}
    return (
        templates("lake_core.review.browser")
        .get_template(f"{name}.html")
        .render(values | helpers | {"curated": CURATED, "page": name})
    )
