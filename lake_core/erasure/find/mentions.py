"""Where a searched value stands in things that people wrote, which an erasure reports and does not edit."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from lake_core.erasure.find.cache import TaskCache
from lake_core.erasure.find.files import FileSet, Place, StoredFile
from lake_core.erasure.find.reading import FileGroup, file_groups
from lake_core.erasure.find.scan import Query, scan_files
from lake_core.erasure.selectors import Selector, Selectors, folded
from lake_core.erasure.text.patterns import TextMatcher
from lake_core.erasure.tombstones import Tombstones
from lake_core.history.settings import read_record, record_ids
from lake_core.lake import Lake
from lake_core.publishing.inventory import all_recipes
from lake_core.settings.reading import ReadingSettings
from lake_format.errors import DamagedError


def find_mentions(
    lake: Lake, tasks: TaskCache, file_sets: Sequence[FileSet], selectors: Collection[Selector]
) -> dict[str, Selectors]:
    """By a line for the receipt."""
    owners = {
        one if one.kind == "containing" else Selector("substring", folded(one.value)): one
        for one in selectors
        if one.is_personal
    }
    of_pictures = _pictures_in_eval_sets(lake, tasks, frozenset(one for one in selectors if one.kind == "image"))
    if not owners:
        return of_pictures
    texts = {"lake.yaml. Edit it.": lake.document.path.read_text(errors="replace")}
    for number in record_ids(lake.history).values():
        with suppress(DamagedError):  # an erasure does not wait for its repair
            record = read_record(lake.history, number)
            texts[f"the settings of record, number {number}."] = str(record.values) if record else ""
    for manifest, recipe in all_recipes(lake.history):
        settings = [recipe.settings, *(source.settings for source in (*recipe.sources, *recipe.tables))]
        texts[f"the recorded settings of {manifest.name}."] = str(settings)
    for file_set in file_sets:
        texts[f"the name of drop {file_set.drop} of {file_set.source}."] = f"{file_set.source}/{file_set.drop}"
    matcher = TextMatcher(owners)
    places = {place: frozenset(matcher.within(text)) for place, text in texts.items()}

    copies, groups = _artifacts(lake)
    query = Query(Tombstones("00"), copies=False, selectors=frozenset(owners))
    for found in tasks.starmap("searching lists and eval sets", scan_files, [(group, query) for group in groups]):
        for place in found.records.keys() - found.named.keys():
            places[copies[place]] = frozenset(one for hit in found.records[place].values() for one in hit.selectors)
    named = {place: frozenset(owners[one] for one in found) for place, found in places.items() if found}
    return named | {place: found.union(named.get(place, ())) for place, found in of_pictures.items()}


def _pictures_in_eval_sets(lake: Lake, tasks: TaskCache, images: Selectors) -> dict[str, Selectors]:
    if not images:
        return {}
    from lake_core.erasure.find.pictures import pictures_in_files  # it loads slow libraries

    copies, groups = _artifacts(lake)
    results = tasks.starmap(
        "searching eval sets for pictures", pictures_in_files, [(group, images) for group in groups]
    )
    return {copies[place]: found for result in results for place, found in result.items() if found}


def _artifacts(lake: Lake) -> tuple[dict[Place, str], list[FileGroup]]:
    """Each one's line for the receipt, and all in groups to be read."""
    store = lake.artifacts().store
    files = tuple(StoredFile("file", entry.key, entry.size) for entry in store.list() if "/" not in entry.key)
    lines = {
        (0, number): f"{store.url(file.key)}, the copy of a file that lake.yaml names or once named."
        for number, file in enumerate(files)
    }
    return lines, list(file_groups([FileSet("", "", None, store, files, (ReadingSettings(),))], lines))
