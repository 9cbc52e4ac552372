"""Which records each file of a lake has something of: a name, a picture's bytes, or a text's embedding."""

from lake_core.stages.semantic.embedder import Embedder
from lake_format.storage import LocalStore
from tests.support.embedding_model import write_embedding_model
from tests.support.soak.model import ADDRESS, NAME, files_of, rewritten
from tests.support.traces import readings

UNSCREENED = "unscreened"  # stands among the names of a file that has the address


class Contents:
    """A file is read again only when it has changed."""

    def __init__(self, scratch):
        self._known, self._marks = {}, {}
        model = write_embedding_model(scratch)
        self._embedder = Embedder(model / "onnx/model.onnx", (model / "tokenizer.json").read_bytes(), b"{}")

    def expect(self, source, drop, records):
        """Before they land."""
        files = files_of(source, drop, records)
        for record in records:
            if picture := files.get(f"{record.key}.jpg"):
                self._marks[picture[1000:1032]] = record.name  # past the header, which all have in common
            elif source == "a":
                text = rewritten(record.name)
                self._marks[self._embedder.embed(text).astype("<f2").tobytes()] = NAME.search(text)[0]

    def of(self, store):
        """By key. Half-written files count too."""
        entries = store._walk("") if isinstance(store, LocalStore) else store.list()
        return {entry.key: self._names(store, entry) for entry in entries}

    def _names(self, store, entry):
        place = store.url(entry.key), entry
        if place not in self._known:
            data = b" ".join(readings(store.read(entry.key)))
            text = data.replace(b"\0", b"").decode("latin-1").lower()
            marked = (name for mark, name in self._marks.items() if mark in data)
            self._known[place] = {*NAME.findall(text), *marked, *[UNSCREENED] * (ADDRESS in text)}
        return self._known[place]
