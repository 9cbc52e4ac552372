"""What each role may do in which zone, whatever the cloud."""

from collections.abc import Sequence
from dataclasses import dataclass

from lake_core.base.zones import OWN, ZONES_FILE, Zones
from lake_core.settings.model import LakeSettings
from lake_format.certificates import KEYS_FILE
from lake_format.errors import UsageError
from lake_format.names import Ref, check_name, did_you_mean
from lake_format.published import LAKE_FILE, Published
from lake_format.storage import BucketStore, Store, open_store


@dataclass(frozen=True)
class Grant:
    verb: str  # with the noun, it names the grant
    noun: str
    store: BucketStore
    actions: tuple[str, ...]  # of list, read, write and delete, which reaches old versions too
    keys: tuple[str, ...] = ("",)  # each is an object, a folder with its slash, or empty for all
    hidden: str | None = None  # a folder among them that may not be read

    def names(self, keys: Sequence[str] | None = None) -> list[str]:
        """The keys as the bucket knows them."""
        return [f"{self.store.prefix}/{key}".lstrip("/") for key in keys or self.keys]


def is_folder(key: str) -> bool:
    return key[-1:] in ("", "/")


def grants_of(
    role: str, zones: Zones, names: Sequence[str] = (), cloud: str | None = None, sandbox: Store | None = None
) -> list[Grant]:
    """Those on one cloud. `names` limits a reader to these datasets, and a producer to these sources."""
    wanted: list[tuple[str, str, Store, tuple[str, ...], tuple[str, ...], str | None]]
    if role in ("trainer", "researcher"):
        keys = (LAKE_FILE, ZONES_FILE, KEYS_FILE, *(f"{name}/" for name in names)) if names else ("",)
        wanted = [
            ("Read", "Published", zones.published, ("list", "read"), keys, None if names else f"{OWN}/"),
            ("Report", "Runs", zones.runs, ("write",), ("",), None),
        ]
        wanted += [("Use", "Sandbox", sandbox, ("list", "read", "delete", "write"), ("",), None)] if sandbox else []
    elif role == "producer":  # listing lets a copy that was cut short go on
        keys = tuple(f"{check_name(name, 'source')}/" for name in names) or ("",)
        wanted = [("Add", "Drops", zones.inbox, ("list", "write"), keys, None)]
    elif role == "auditor":
        wanted = [("Audit", name.title(), store, ("list", "read"), ("",), None) for name, store in zones]
    else:  # erasure rewrites files in all zones but runs
        wanted = [
            ("Use", name.title(), store, ("list", "read", "delete") + ("write",) * (name != "runs"), ("",), None)
            for name, store in zones
        ]
    grants = [
        Grant(verb, noun, store, rights, own, hidden)
        for verb, noun, store, rights, own, hidden in wanted
        if isinstance(store, BucketStore)
    ]
    return _on_one_cloud(grants, cloud)


def of_writers(grants: Sequence[Grant]) -> list[Grant]:
    """Those for a lake that the role builds and erases in, which takes some rights on the whole bucket."""
    return [grant for grant in grants if "delete" in grant.actions]


def sandbox_store(url: str, zones: Zones) -> Store:
    sandbox = open_store(url)
    if not isinstance(sandbox, BucketStore):
        raise UsageError(
            "--sandbox is a place in a bucket. For one on the researcher's own disk, use `lake policy trainer`."
        )
    own = sandbox.url().rstrip("/") + "/"
    for name, store in zones:
        zone = store.url().rstrip("/") + "/"
        if zone.startswith(own) or own.startswith(zone):
            raise UsageError(f"{url} overlaps this lake's {name} zone. Give the sandbox a prefix of its own.")
    return sandbox


def _on_one_cloud(grants: list[Grant], cloud: str | None) -> list[Grant]:
    clouds = sorted({grant.store.cloud for grant in grants})
    if not clouds:
        raise UsageError(
            "This role's zones are folders, where file modes do the work of a policy: other users can read published "
            "and add to runs, and nothing else. Run `lake doctor` as one of them to check. For a bucket, set `storage`."
        )
    if cloud not in clouds and (cloud or len(clouds) > 1):
        raise UsageError(f"This role's zones are on {' and '.join(clouds)}. Choose with --cloud {clouds[0]}.")
    return [grant for grant in grants if cloud in (None, grant.store.cloud)]


def with_parts(published: Published, settings: LakeSettings, names: Sequence[str]) -> list[str]:
    """The datasets, and those that the mixes among them read from, in lake.yaml or in any published version."""
    known, found = {*settings.datasets, *settings.mixes}, set(names)
    for name in names:
        if name not in known and (name != Ref.parse(name).dataset or not published.numbers(name)):
            raise UsageError(f"There is no dataset `{name}`.{did_you_mean(name, known)}")
        if name not in settings.datasets:
            parts = settings.mixes[name].parts if name in settings.mixes else []
            for number in published.numbers(name):
                parts += [part.version for part in published.manifest(f"{name}@{number}").parts]
            found |= {Ref.parse(part).dataset for part in parts}
    return sorted(found)
