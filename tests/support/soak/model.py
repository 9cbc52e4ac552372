"""What a lake should hold, in plain sets and dicts. Every record is known by a made-up name that stands in its text."""

import json
import re
import string
from dataclasses import dataclass, field

from benchmarks.filters import reasons
from lake_app.demo.samples import article

NAME = re.compile("qzor[a-z]{7}")
ADDRESS = "private.inbox@example.com"
DATASETS = ("web", "news")


@dataclass(frozen=True)
class Record:
    name: str
    text: str
    is_junk: bool = False  # the default rules remove it
    has_note: bool = False  # in a field that no setting names

    @classmethod
    def draw(cls, dice):
        name, kind = "qzor" + "".join(dice.choices(string.ascii_lowercase, k=7)), dice.random()
        if kind < 0.15:
            return cls(name, f"Click here to see what the others have said about {name} today", is_junk=True)
        contact = f" Write to {ADDRESS} with any corrections." * (kind < 0.4)
        text = f"{article(dice, 3)} It was signed by {name} at noon.{contact}"
        # One article in thousands repeats itself by chance.
        return cls(name, text, is_junk=reasons([text]) != [None], has_note=kind > 0.9)

    @property
    def line(self):
        return json.dumps({"text": self.text} | ({"note": "Seen by the editor"} if self.has_note else {})) + "\n"


@dataclass(frozen=True)
class Settings:
    filters_b: bool = True
    only_a: bool = False
    shard_size: str = "256MB"
    validation: float = 0

    @classmethod
    def draw(cls, dice):
        return cls(dice.random() < 0.7, dice.random() < 0.2, dice.choice(["256MB", "8KB"]), dice.choice([0, 0, 0.1]))

    def write(self, box, top):
        shared = {"shard_size": self.shard_size, "splits": {"validation": self.validation} if self.validation else {}}
        datasets = {
            "web": {"sources": ["a", "b"], "where": "source = 'a'" if self.only_a else "true"} | shared,
            "news": {"sources": ["a"]} | shared,
        }
        sources = {"a": {}, "b": {} if self.filters_b else {"quality": "none"}}
        box.configure(sources, datasets, top | {"mixes": {"blend": {"web": 0.5, "news": 0.5}}})


@dataclass
class Model:
    settings: Settings = field(default_factory=Settings)
    offered: dict = field(default_factory=dict)  # (source, drop): its records
    landed: set = field(default_factory=set)  # those of the keys that must be in the lake
    asked: set = field(default_factory=set)  # the names whose erasure was begun
    erased: set = field(default_factory=set)  # and those for which it gave a receipt
    retracted: set = field(default_factory=set)  # the versions whose withdrawal was begun
    withdrawn: set = field(default_factory=set)  # those that are known to be
    versions: dict = field(default_factory=dict)  # by name: the rows with which each was first seen
    accounted: set = field(default_factory=set)  # the versions whose ledgers have been checked
    models: dict = field(default_factory=dict)  # by name: the version that each was trained on
    needs_repair: bool = False

    def records(self, drops=None):
        return [record for key in sorted(self.landed if drops is None else drops) for record in self.offered[key]]

    def expected(self, dataset):
        """The names that a build publishes now, those whose erasure was begun aside."""
        has_b = dataset == "web" and not self.settings.only_a
        return {
            record.name
            for source, drop in self.landed
            for record in self.offered[source, drop]
            if (source == "a" or has_b) and not (record.is_junk and (source == "a" or self.settings.filters_b))
        } - self.asked

    def names_in(self, version):
        return {NAME.search(text)[0] for _, text, _ in self.versions[version]}

    def live(self):
        return sorted(self.versions.keys() - self.withdrawn)
