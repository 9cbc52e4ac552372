"""A researcher's sandbox: a lake of its own, which rewrites production's `news`."""

from contextlib import suppress

from lake_format.errors import WithdrawnError
from lake_format.storage import LocalStore
from tests.support.lakes import Sandbox
from tests.support.soak.model import NAME, STAGES, rewritten
from tests.support.soak.promises import hold


def _made_from(names):
    return {NAME.search(rewritten(name))[0] for name in names}


class Researcher:
    def __init__(self, production, top):
        self.box = Sandbox(production.folder.with_name("sandbox"))
        self.told = set()  # the names that production had erased when a command began here that went well
        (self.box.folder / "soak.py").write_text(STAGES)
        parent = {"name": "news", "lake": top.get("storage", str(production.folder))}
        source = {"from_dataset": parent, "stages": "soak.py:rewrite"}
        self.box.configure({"made": source}, {"mine": {"sources": ["made"]}}, {"erasure": {}})

    def check(self, model, contents):
        told, erased = _made_from(self.told), _made_from(model.erased)
        found = {key for key, names in contents.of(LocalStore(self.box.folder)).items() if names & told}
        hold(6, not found, f"the sandbox keeps what was made from erased records in {found}")
        for number in self.box.lake.published.numbers("mine"):
            with suppress(WithdrawnError):
                hold(6, not self._names(f"mine@{number}") & erased, f"mine@{number} gives what was erased")

    def built(self, model, news):
        """After a build that ran alone and undisturbed. `news` is None while it has no live version."""
        if news is None:
            return
        unsettled = _made_from(model.asked - model.erased)
        due, found = _made_from(model.names_in(news.name)) - unsettled, self._names("mine") - unsettled
        hold(10, found == due, f"the sandbox lacks {due - found}, and has {found - due}")

    def _names(self, version):
        return set(NAME.findall(" ".join(self.box.texts(version))))
