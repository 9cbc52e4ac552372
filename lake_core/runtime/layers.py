"""Adding an output to every chunk of a source, computing only what is not stored yet."""

from collections.abc import Callable, Sequence
from itertools import islice

from lake_core.base.tasks import ONE_CORE, Needs, Task
from lake_core.runtime.chunk_lists import ChunkList, ChunkPage, Place
from lake_core.runtime.chunks import Chunk, StageOutput


class Layered(ChunkList):
    """The pages below, with the output that `task` makes on each chunk."""

    def __init__(
        self,
        below: ChunkList,
        stage: str,
        identity: str,
        task: Callable[[Chunk], Task[StageOutput]],
        needs: Needs = ONE_CORE,
    ) -> None:
        super().__init__(below, stage, identity)
        self._task, self._needs = task, needs

    def compute(self, places: Sequence[Place]) -> list[ChunkPage]:
        pages = self.below.load(places)
        tasks = [self._task(chunk) for page in pages for chunk in page.chunks]
        outputs = iter(self.workspace.engine.run(self.stage, tasks, self._needs))
        return self.keep([page.under(list(islice(outputs, len(page.chunks)))) for page in pages])
