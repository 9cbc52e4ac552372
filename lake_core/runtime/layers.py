"""Adding a layer to every unit of some drops, computing only what is not stored yet."""

from collections.abc import Callable, Sequence
from itertools import islice

from lake_core.base.keys import cache_key
from lake_core.base.tasks import ONE_CORE, Needs, Task
from lake_core.runtime.memos import memo_path, recall, remember
from lake_core.runtime.units import (
    DropUnits,
    Layer,
    Unit,
)
from lake_core.runtime.workspace import Workspace
from lake_format.storage import Store


def recall_layers(store: Store, drop: DropUnits, stage: str, key: str) -> DropUnits | None:
    """The drop under a stage's layers, if all of them are stored. One memo answers for the whole drop."""
    found = recall(store, memo_path(drop.folder, stage, key))
    return None if found is None else drop.under(key, [Layer.from_json(layer) for layer in found])


def remember_layers(store: Store, drop: DropUnits, stage: str, key: str, layers: Sequence[Layer]) -> DropUnits:
    remember(store, memo_path(drop.folder, stage, key), layers)
    return drop.under(key, layers)


def add_layers(
    workspace: Workspace,
    drops: Sequence[DropUnits],
    stage: str,
    identity: str,
    task: Callable[[Unit], Task[Layer]],
    needs: Needs = ONE_CORE,
) -> list[DropUnits]:
    """Give every unit the layer that `task` makes, for the drops that have none under this identity."""
    keys = [cache_key(identity, drop.key) for drop in drops]
    stored = [recall_layers(workspace.outputs, drop, stage, key) for drop, key in zip(drops, keys, strict=True)]
    tasks = [task(unit) for drop, found in zip(drops, stored, strict=True) if not found for unit in drop.units]
    layers = iter(workspace.engine.run(stage, tasks, needs))
    return [
        found or remember_layers(workspace.outputs, drop, stage, key, list(islice(layers, len(drop.units))))
        for drop, key, found in zip(drops, keys, stored, strict=True)
    ]
