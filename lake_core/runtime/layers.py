"""Adding a layer to every unit of a source, computing only what is not stored yet."""

from collections.abc import Callable, Sequence
from itertools import islice

from lake_core.base.tasks import ONE_CORE, Needs, Task
from lake_core.runtime.pages import Page, Pages, Place
from lake_core.runtime.units import Layer, Unit


class Layered(Pages):
    """The pages below, with the layer that `task` makes on each unit."""

    def __init__(
        self, below: Pages, stage: str, identity: str, task: Callable[[Unit], Task[Layer]], needs: Needs = ONE_CORE
    ) -> None:
        super().__init__(below, stage, identity)
        self._task, self._needs = task, needs

    def compute(self, places: Sequence[Place]) -> list[Page]:
        pages = self.below.load(places)
        tasks = [self._task(unit) for page in pages for unit in page.units]
        layers = iter(self.workspace.engine.run(self.stage, tasks, self._needs))
        return self.keep([page.under(list(islice(layers, len(page.units)))) for page in pages])
