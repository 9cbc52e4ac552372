"""Which documents lose their children when records go."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from lake_core.erasure.find.outputs import RecordId
from lake_core.history.log import History
from lake_core.publishing.inventory import all_recipes

ANY_DATASET = ""


def as_parents(history: History, going: Sequence[RecordId], shared: Collection[str]) -> list[tuple[str, RecordId]]:
    """Each record that a version may have had, with the dataset whose readers may have made something of it.

    Someone else's record, which stays, has each of the `shared` ids too. What was made from that one stays as well.
    """
    in_a_ledger = {(one.place, one.record) for one in going if one.is_kept is not None}
    published = [one for one in going if one.id and (one.is_kept or (one.place, one.record) not in in_a_ledger)]
    datasets = defaultdict(set)
    for manifest, recipe in all_recipes(history) if shared else ():
        for ledger in recipe.ledgers():
            datasets[ledger.path(ledger.top)].add(manifest.dataset)
    return [
        (dataset, one) for one in published for dataset in (datasets[one.output] if one.id in shared else [ANY_DATASET])
    ]
