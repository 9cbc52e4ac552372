"""Where a lake's zones are, and what lets someone without lake.yaml find and test them."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import orjson

from lake_format.errors import MissingObjectError, check_format
from lake_format.published import Published, passages_key
from lake_format.storage import BucketStore, Store, open_store

FORMAT = 1
PRIVATE_ZONES = ("inbox", "raw", "curated")
# In the curated zone of a lake that reads others: by dataset, the last erasure there that has been recorded here.
FOLLOWED = "erasures/followed.json"
# In the curated zone: the files of versions that may not be published yet.
STAGING = "staging"
REVIEWS = "reviews"
# In each private zone in a bucket. S3 refuses to read a missing key for want of the right to list, so only a refusal
# of an object that exists shows that reading is denied.
MARKER = ".lake-zone"
# In the published zone, if the private zones are not beside it.
ZONES_FILE = "zones.json"
# In raw, curated and published: the lake's own records, apart from the zone's data.
OWN = ".lake"


@dataclass(frozen=True)
class Zones:
    inbox: Store
    raw: Store
    curated: Store
    published: Store
    runs: Store

    @classmethod
    def around(cls, published: Published) -> "Zones":
        """From the published zone alone."""
        store = published.store
        try:
            places = orjson.loads(store.read(ZONES_FILE))
            check_format(store.url(ZONES_FILE), places.get("format"), FORMAT)
        except MissingObjectError:
            places = {name: f"{store.url().rpartition('/')[0]}/{name}" for name in PRIVATE_ZONES}
        private = {name: open_store(places[name]) for name in PRIVATE_ZONES}
        return cls(**private, published=store, runs=open_store(published.info().runs, store.local_path()))

    def __iter__(self) -> Iterator[tuple[str, Store]]:
        return ((zone.name, getattr(self, zone.name)) for zone in fields(self))

    def at(self, path: str) -> tuple[Store, str]:
        """A path is a zone's name and then a key, as in `published/lake.json`."""
        zone, _, key = path.partition("/")
        return getattr(self, zone), key

    def url(self, path: str) -> str:
        store, key = self.at(path)
        return store.url(key)

    @property
    def copies(self) -> Store:
        """A second copy, by its path, of each small file that cannot be made again from raw."""
        return self.raw.child(f"{OWN}/copies")

    @property
    def published_copies(self) -> Store:
        return self.copies.child("published")

    def delete_published(self, key: str) -> None:
        """A shard's passage index goes with it, and first, so that it never outlives it."""
        dataset, _, name = key.partition("/shards/")
        if name:
            self.published.delete(passages_key(dataset, name.removesuffix(".parquet")))
        self.published_copies.delete(key)
        self.published.delete(key)

    def keeping_deleted(self) -> list[str]:
        """A sentence for each bucket from which deleted objects may be restored."""
        buckets = {store.bucket_url: store for _, store in self if isinstance(store, BucketStore)}
        return [found for store in buckets.values() if (found := store.keeps_deleted())]

    def directions(self) -> bytes | None:
        """The content of ZONES_FILE, if one is needed."""
        places = {name: store.url() for name, store in self if name in PRIVATE_ZONES}
        root = self.published.url().rpartition("/")[0]
        usual = all(url == f"{root}/{name}" for name, url in places.items())
        return None if usual else orjson.dumps({"format": FORMAT, **places})


def review_key(dataset: str, number: int, ending: str = "") -> str:
    """In the curated zone: the history's file about a candidate."""
    return f"{REVIEWS}/{dataset}/{number:06d}{ending}.json"
