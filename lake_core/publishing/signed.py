"""The published zone, compared with what the history says of it."""

from lake_core.base import zones
from lake_core.base.keys import stored_sha256
from lake_core.base.parallel import each
from lake_core.history.log import History, OutOfStepError
from lake_format.certificates import KEYS_FILE
from lake_format.errors import REPAIR
from lake_format.manifest import Manifest
from lake_format.published import Published, manifest_key, notice_key

REVIEWS = f"curated/{zones.REVIEWS}/"  # where the history has each dataset's candidates


def recorded_numbers(history: History, dataset: str, folder: str = "manifests") -> set[int]:
    return {_number(path) for path in history.hashes_below(f"published/{dataset}/{folder}/")}


def recorded_datasets(history: History) -> set[str]:
    return {path.split("/")[1] for path in history.hashes_below("published/")} - {KEYS_FILE}


def next_number(history: History, dataset: str) -> int:
    """The number of a version that is lost, or of a candidate, is not used again."""
    stored = Published(history.zones.published).numbers(dataset)
    candidates = map(_number, history.hashes_below(f"{REVIEWS}{dataset}/"))
    return max([0, *recorded_numbers(history, dataset), *stored, *candidates]) + 1


def disagreement(history: History, dataset: str) -> str | None:
    """Between the versions and withdrawals that are stored and those that are recorded."""
    published = Published(history.zones.published)
    if history.head() is None:
        return None
    for folder, key_of, stored in (
        ("manifests", manifest_key, published.numbers(dataset)),
        ("withdrawn", notice_key, published.withdrawn_numbers(dataset)),
    ):
        for number in sorted(recorded_numbers(history, dataset, folder).symmetric_difference(stored)):
            key = key_of(dataset, number)
            if f"published/{key}" not in history.given_up():
                return f"{published.store.url(key)} {'is not in the history' if number in stored else 'is missing'}."
    return None


def check_versions(history: History, dataset: str) -> None:
    if disagreement(history, dataset):
        with history.locked():  # a writer may have been between the two
            if problem := disagreement(history, dataset):
                raise OutOfStepError(f"{problem} {REPAIR}")


def signed(history: History, manifest: Manifest) -> Manifest:
    """The same version, read again and checked against the history."""
    path = f"published/{manifest_key(manifest.dataset, manifest.number)}"
    return Manifest.from_json(history.read(path), history.zones.url(path), history.zones.published.read)


def check_all_versions(history: History) -> None:
    """Before anything is deleted on the word of the manifests, their recipes and the notices."""
    for dataset in sorted(recorded_datasets(history).union(Published(history.zones.published).datasets())):
        check_versions(history, dataset)
    metadata = history.hashes_below("published/") | history.hashes_below("curated/recipes/")
    due = {path: sha256 for path, sha256 in metadata.items() if "/pages/" not in path}  # those are checked when read
    paths = sorted(due.keys() - history.given_up())
    found = each(history.zones.published, lambda path: stored_sha256(*history.zones.at(path)), paths)
    for path, sha256 in zip(paths, found, strict=True):
        if sha256 != due[path]:
            history.read(path)  # which says what is wrong


def _number(path: str) -> int:
    return int(path.rpartition("/")[2].removesuffix(".json").removesuffix("-ended"))
