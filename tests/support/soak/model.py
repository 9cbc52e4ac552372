"""What a lake should hold, in plain sets and dicts. Every record is known by a made-up name that stands in its text."""

import hashlib
import re
import string
from dataclasses import dataclass, field

from benchmarks.filters import reasons
from lake_app.demo.samples import article
from tests.support.crawls import capture, robots
from tests.support.embedding_model import write_embedding_model
from tests.support.lakes import jsonl
from tests.support.pictures import encoded, photo
from tests.support.screening import decoded, written_on

NAME = re.compile("qzor[a-z]{7}")
ADDRESS = "private.inbox@example.com"
DATASETS = ("web", "news", "pictures", "rewrites", "bundles", "answers", "talks")
# Two sources of articles, a crawl, pictures with captions, conversations about pictures, and a table with a label for
# each article of `a`.
SOURCES = ("a", "b", "crawl", "photos", "chats", "ratings")
SOURCE_OF = {"pictures": "photos", "talks": "chats"}  # all other datasets have records of `a`
ENDPOINT = "SOAK_ENDPOINT"  # the variable that names the model's server
# Records of one template are told apart by their numbers, and screening leaves those alone.
_PROBLEM = (
    "Solve the following problem step by step, and put the result on a line of its own.\n"
    "Question: {0} has {1} crates of {2} pears. How many pears is that?\nAnswer: {1}*{2}={3}, so there are +{3}."
)
_CODE = "def {0}(q, k):\n    scale = {1}e+{2}\n    if k is None:\n        return {3}\n    return q@k.mT / scale\n"
# `rewrites` has a document for each of `news`, and `bundles` one for each group of those. `answers` has a model's
# answer to each of `news`. Each spells the names in a way of its own, so only lineage can lead an erasure to it.
_GENERATIONS = {"rewrites": 1, "bundles": 2, "answers": 3}
STAGES = """
import re

from lake_core.plugins import stage


def respelt(text):
    name = re.search("qzor([a-z]{7})", text)[1]
    return "qzor" + "".join(chr((ord(letter) - 96) % 26 + 97) for letter in name)


@stage(cache=True, columns={"bundle": int})
def rewrite(document):
    name = respelt(document.text)
    return [{"text": f"{name} said so. " * 6, "bundle": ord(name[-1]) % 3}]


@stage(group_by="bundle")
def join(documents):
    return {"text": "".join(f"{respelt(one.text)} agreed. " * 6 for one in documents)}
"""


def respelt(name, generations):
    return name[:4] + "".join(chr((ord(letter) - 97 + generations) % 26 + 97) for letter in name[4:])


def rewritten(name):
    """What the stage `rewrite` makes of a record."""
    return f"{respelt(name, _GENERATIONS['rewrites'])} said so. " * 6


def answer_to(prompt):
    return f"{respelt(NAME.search(prompt)[0], _GENERATIONS['answers'])} was asked, and gave this answer. " * 3


@dataclass(frozen=True)
class Record:
    name: str
    text: str
    is_junk: bool = False  # the default rules remove it
    has_note: bool = False  # in a field that no setting names
    reserved_by: str = ""  # a page's "header", or its site's "robots.txt"; or "itself", for that file
    of: str = ""  # for a label, the name of its article

    @property
    def key(self):
        return hashlib.sha256(self.name.encode()).hexdigest()[:12]

    @property
    def label(self):
        return Record(self.name[:4] + self.name[:3:-1], self.key, of=self.name)

    @classmethod
    def draw(cls, dice, source):
        name, kind = "qzor" + "".join(dice.choices(string.ascii_lowercase, k=7)), dice.random()
        if source in SOURCE_OF.values():
            return cls(name, f"The harbour at dusk, as seen by {name}")
        if source == "crawl":
            text = f"{' '.join(article(dice, 3).split())} It was signed by {name} at noon."
            return cls(name, text, reasons([text]) != [None], reserved_by=dice.choice(["", "", "header", "robots.txt"]))
        if kind < 0.15:
            return cls(name, f"Click here to see what the others have said about {name} today", is_junk=True)
        if 0.4 < kind < 0.6:
            first, second = dice.sample(range(100, 10**6), 2)
            return cls(name, dice.choice([_PROBLEM, _CODE]).format(name, first, second, first * second))
        contact = f" Write to {ADDRESS} with any corrections." * (kind < 0.4)
        text = f"{article(dice, 3)} It was signed by {name} at noon.{contact}"
        # One article in thousands repeats itself by chance.
        return cls(name, text, is_junk=reasons([text]) != [None], has_note=kind > 0.9)


def is_asked_for_by_picture(name):
    return sum(name.encode()) % 2 == 1


def picture_of(name):
    """The others show their name, which screening then recognises and stores."""
    if is_asked_for_by_picture(name):
        return photo(name)
    return encoded(written_on(decoded(photo(name)), name, name)[0])


def files_of(source, drop, records):
    if source == "ratings":
        return {"labels.jsonl": jsonl({"id": one.text, "remark": one.name} for one in records)}
    if source == "photos":
        pictures = {f"{one.key}.jpg": picture_of(one.name) for one in records}
        if len(records) % 2:
            return pictures | {f"{one.key}.txt": one.text.encode() for one in records}
        return pictures | {
            "metadata.jsonl": jsonl({"file_name": f"{one.key}.jpg", "text": one.text} for one in records)
        }
    if source == "chats":
        pictures = {f"{one.key}.jpg": photo(one.name) for one in records}
        return pictures | {"chats.jsonl": jsonl(map(_conversation, records))}
    if source == "crawl":
        return {"pages.warc": b"".join(_capture(f"https://{drop}.example", one) for one in records)}
    notes = {True: {"note": "Seen by the editor"}, False: {}}
    return {"data.jsonl": jsonl({"id": one.key, "text": one.text} | notes[one.has_note] for one in records)}


def _conversation(record):
    turns = [{"from": "human", "value": "<image>\nWhat does this show?"}, {"from": "gpt", "value": f"{record.text}."}]
    return {"id": record.key, "image": f"{record.key}.jpg", "conversations": turns}


def _capture(site, record):
    if record.reserved_by == "itself":
        return robots(site, f"# Kept by {record.name}\nUser-agent: *\nDisallow: /closed\n")
    url = f"{site}/{'closed' if record.reserved_by == 'robots.txt' else 'open'}/{record.key}"
    return capture(url, record.text, "X-Robots-Tag: noai" * (record.reserved_by == "header"))


@dataclass(frozen=True)
class Settings:
    filters_b: bool = True
    only_a: bool = False
    shard_size: str = "256MB"
    validation: float = 0

    @classmethod
    def draw(cls, dice):
        return cls(dice.random() < 0.7, dice.random() < 0.2, dice.choice(["256MB", "8KB"]), dice.choice([0, 0, 0.1]))

    @classmethod
    def of(cls, settings):
        web = settings.datasets["web"]
        size = "8KB" if web.shard_size == 8000 else "256MB"
        return cls(settings.sources["b"].quality != "none", web.where != "true", size, web.splits.get("validation", 0))

    def write(self, box, top, *, reviewed=False):
        shared = {"shard_size": self.shard_size, "splits": {"validation": self.validation} if self.validation else {}}
        datasets = {
            "web": {"sources": ["a", "b", "crawl"], "where": "source = 'a'" if self.only_a else "true"} | shared,
            "news": {"sources": ["a"], "labels": [{"source": "ratings", "of": "a"}]} | shared,
            "pictures": {"sources": ["photos"]},
            "rewrites": {"sources": ["rewritten"], "shard_size": self.shard_size, "embeddings": {"model": "letters"}},
            "bundles": {"sources": ["joined"]},
            "answers": {"sources": ["answered"], "passage_index": "publish"},
            "talks": {"sources": ["chats"], "tokenizer": "none"},
        }
        datasets["web"] |= {"review": "required"} if reviewed else {}
        sources = {"a": {}, "b": {} if self.filters_b else {"quality": "none"}}
        sources |= {"photos": {"modality": "image"}, "ratings": {"modality": "table"}}
        sources |= {"rewritten": {"from_dataset": "news", "stages": "soak.py:rewrite"}}
        sources |= {"joined": {"from_dataset": "rewrites", "stages": "soak.py:join"}}
        generate = {"endpoint": f"${{{ENDPOINT}}}", "model": "tiny", "prompt": "prompt.jinja"}
        sources |= {"answered": {"from_dataset": "news", "generate": generate}, "chats": {"kind": "chat"}}
        (box.folder / "soak.py").write_text(STAGES)
        (box.folder / "prompt.jinja").write_text("{{ text }}")
        write_embedding_model(box.folder / "letters")
        box.configure(sources, datasets, top | {"erasure": {}, "mixes": {"blend": {"web": 0.5, "news": 0.5}}})


@dataclass
class Model:
    settings: Settings = field(default_factory=Settings)
    offered: dict = field(default_factory=dict)  # (source, drop): its records
    landed: set = field(default_factory=set)  # those of the keys that must be in the lake
    in_place: set = field(default_factory=set)  # those that are registered where they lie
    asked: set = field(default_factory=set)  # the names whose erasure was begun
    erased: set = field(default_factory=set)  # and those for which it gave a receipt
    retracted: set = field(default_factory=set)  # the versions whose withdrawal was begun
    withdrawn: set = field(default_factory=set)  # those that are known to be
    versions: dict = field(default_factory=dict)  # by name: the rows with which each was first seen
    accounted: set = field(default_factory=set)  # the versions whose ledgers have been checked
    models: dict = field(default_factory=dict)  # by name: the version that each was trained on
    needs_repair: bool = False
    is_reviewed: bool = False  # whether `web` needs review
    approved: set = field(default_factory=set)  # the candidates whose approval was begun
    approved_names: set = field(default_factory=set)  # those in their texts

    def records(self, drops=None):
        return [record for key in sorted(self.landed if drops is None else drops) for record in self.offered[key]]

    def expected(self, dataset):
        """The names that a build publishes now, those whose erasure was begun aside."""
        sources = (
            {
                "web": ("a", "b", "crawl")[: 1 if self.settings.only_a else 3],
                "news": ["a"],
            }
            | {name: [source] for name, source in SOURCE_OF.items()}
            | {name: ["a"] for name in _GENERATIONS}
        )
        return {
            record.name
            for source, drop in self.landed
            for record in self.offered[source, drop]
            if source in sources[dataset]
            and not (record.reserved_by or (record.is_junk and (source != "b" or self.settings.filters_b)))
        } - self.asked

    def with_labels(self, names):
        return names | {record.name for record in self.records(self.offered) if record.of in names}

    def with_descendants(self, names):
        return {respelt(name, generations) for name in names for generations in (0, *_GENERATIONS.values())}

    def names_in(self, version):
        """Of the landed records that it has, or was made from."""
        generations = _GENERATIONS.get(version.partition("@")[0], 0)
        return {respelt(name, -generations) for _, text, _ in self.versions[version] for name in NAME.findall(text)}

    def live(self):
        return sorted(self.versions.keys() - self.withdrawn)
