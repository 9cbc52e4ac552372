"""Where a searched value stands in things that people wrote, which an erasure reports and does not edit."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from lake_core.erasure.find.cache import TaskCache
from lake_core.erasure.find.files import FileSet, StoredFile
from lake_core.erasure.find.reading import file_groups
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
    if not owners:
        return {}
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

    store = lake.artifacts().store
    files = tuple(StoredFile("file", entry.key, entry.size) for entry in store.list() if "/" not in entry.key)
    artifacts = FileSet("", "", None, store, files, (ReadingSettings(),))
    groups = file_groups([artifacts], ((0, number) for number in range(len(files))))
    query = Query(Tombstones("00"), copies=False, selectors=frozenset(owners))
    for found in tasks.starmap("searching lists and eval sets", scan_files, [(group, query) for group in groups]):
        for place in found.records.keys() - found.named.keys():
            copy = f"{store.url(files[place[1]].key)}, the copy of a file that lake.yaml names or once named."
            places[copy] = frozenset(one for hit in found.records[place].values() for one in hit.selectors)
    return {place: frozenset(owners[one] for one in found) for place, found in places.items() if found}
