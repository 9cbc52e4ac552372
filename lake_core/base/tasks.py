"""The one interface through which all heavy work runs."""

import os
import traceback
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from lake_core.base.progress import Progress
from lake_core.base.timeline import Timeline, with_span
from lake_format.errors import LakeError

if TYPE_CHECKING:
    from lake_core.base.shuffle import Shuffle
    from lake_format.storage import Store

Result = TypeVar("Result")

_RELAYS_AT_ONCE = 20_000

# A worker is one core's worth of work; libraries that start their own threads would only compete with the others.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
# Tokenizing is then done by the thread that asks. Else those that feed a GPU would all queue for the library's one.
_ONE_THREAD["TOKENIZERS_PARALLELISM"] = "false"
# By default glibc hands each batch's arrays back to the system, and the next batch faults them in again. So does
# Arrow's own allocator.
_KEEP_PAGES = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(512 << 20)}
_KEEP_PAGES["MALLOC_ARENA_MAX"] = "1"  # so that a thread reuses what the others have freed
WORKER_ENVIRONMENT = _ONE_THREAD | _KEEP_PAGES | {"ARROW_DEFAULT_MEMORY_POOL": "system"}


@dataclass(frozen=True, slots=True)
class Task(Generic[Result]):
    """One call that `map` hands to a worker."""

    label: str
    number: int
    function: Callable[..., Result]
    arguments: tuple[Any, ...]

    def __str__(self) -> str:
        return f"{self.label} ({self.where})"

    @property
    def where(self) -> str:
        """For errors and logs. It never shows an argument, which could be a file's name or a document's text."""
        item = self.arguments
        while isinstance(item, list | tuple) and item:
            item = item[0]
        return getattr(item, "where", f"part {self.number}")

    def run(self) -> Result:
        return self.function(*self.arguments)


NOTHING = Task("starting", 0, int, ())


@dataclass(frozen=True)
class Needs:
    """What each task of a step needs, besides a core."""

    gpus: float = 0  # a fraction lets several workers share one
    memory: int = 0  # bytes


ONE_CORE = Needs()


class TaskError(LakeError):
    """A task raised something unexpected, or its worker died."""


class Engine(ABC):
    is_cluster = False  # whether its workers may be on other machines
    timeline: Timeline | None = None  # if it is given one, it notes each task there

    def __init__(self, workers: int, progress: Progress | None = None) -> None:
        self.workers = workers
        self.progress = progress or Progress()

    def map(
        self, label: str, function: Callable[..., Result], *items: Iterable[Any], needs: Needs = ONE_CORE
    ) -> list[Result]:
        """As the built-in `map`, with each call as one task on a worker. The first failure stops the rest.

        The function is a module's, or a `partial` of one. It may run twice, so it writes only under keys that its input
        decides. Its result is small: documents go from task to task through storage. An error gives the label, and the
        item's `where` if it has one.
        """
        called: Callable[..., Any] = function if self.timeline is None else partial(with_span, function)
        tasks = [Task(label, number, called, own) for number, own in enumerate(zip(*items, strict=True))]
        results = self._run(label, tasks, needs)
        if self.timeline is None:
            return results
        self.timeline.tasks += [(label, task.where, span) for task, (_, span) in zip(tasks, results, strict=True)]
        return [result for result, _ in results]

    def shuffle(
        self, label: str, function: Callable[..., Result], items: Sequence[Any], scratch: "Store", parts: int
    ) -> tuple["Shuffle", list[Result]]:
        """As `map`, but `function(item, send)` also calls `send(rows, part_of_each_row)`, once.

        The tasks of a later step each `receive` one part from the shuffle.
        """
        from lake_core.base.shuffle import Shuffle  # it loads pyarrow

        shuffle = Shuffle.between(scratch, uuid.uuid4().hex, len(items), parts)
        results = self.map(label, function, items, map(shuffle.sender, range(len(items))))
        self.relay(label, shuffle)
        return shuffle, results

    def relay(self, label: str, shuffle: "Shuffle") -> None:
        """What has to run between the senders and the receivers of a large shuffle."""
        for relays in shuffle.relays():
            while some := list(islice(relays, _RELAYS_AT_ONCE)):
                self.map(f"{label}: relay", shuffle.relay, some)

    def _run(self, label: str, tasks: Sequence[Task[Result]], needs: Needs = ONE_CORE) -> list[Result]:
        if not tasks:
            return []
        self.require(label, needs)
        results: dict[int, Result] = {}
        with self.progress.bar(label, len(tasks)) as advance:
            for number, result in self._completed(tasks, needs):
                results[number] = result
                advance(1)
        return [results[number] for number in range(len(tasks))]

    @abstractmethod
    def _completed(self, tasks: Sequence[Task[Result]], needs: Needs) -> Iterator[tuple[int, Result]]:
        """Each task's position and result, as they finish."""

    def require(self, label: str, needs: Needs) -> None:  # noqa: B027
        """Raise if no worker could ever meet the needs of the stage called `label`."""

    def start(self, preload: Callable[[], object]) -> None:  # noqa: B027
        """Begin starting workers while the caller does something else. They may call `preload`, heedless of errors."""

    def when_idle(self, chore: Callable[[], object]) -> None:  # noqa: B027
        """Something that the caller's thread may do while it waits for a step's last tasks. It may never be done."""

    def close(self) -> None:  # noqa: B027
        """End every worker."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class InlineEngine(Engine):
    """Runs tasks in the calling process: for small jobs, debuggers and profilers."""

    def __init__(self, progress: Progress | None = None) -> None:
        super().__init__(1, progress)

    def _completed(self, tasks: Sequence[Task[Result]], needs: Needs) -> Iterator[tuple[int, Result]]:
        return ((number, task.run()) for number, task in enumerate(tasks))


class NotStoredError(LakeError):
    """A build would have work to do."""


class NoEngine(Engine):
    """With it, a build gets exactly as far as stored outputs reach."""

    def __init__(self) -> None:
        super().__init__(1)

    def _completed(self, tasks: Sequence[Task[Result]], needs: Needs) -> Iterator[tuple[int, Result]]:
        raise NotStoredError


def attempt(task: Task[Result]) -> Result | LakeError:
    """Run a task on a worker, turning any failure into an error that is safe to log."""
    try:
        return task.run()
    except LakeError as error:
        return type(error)(str(error))  # without its cause, which may not pickle
    except Exception as error:
        # An exception's own message can quote a document, and logs are beyond erasure.
        where = "".join(traceback.format_tb(error.__traceback__)[-4:])
        shown = f": {error}" if os.environ.get("LAKE_DEBUG") else ". Run again with LAKE_DEBUG=1 to see its message"
        return TaskError(f"Work on {task} failed with {type(error).__name__}{shown}.\n{where}")


def worker_died(task: Task[Any], how: str) -> TaskError:
    return TaskError(
        f"A worker died twice ({how}) on {task}. If memory ran out, use fewer --workers; "
        "if one file is the cause, `lake set-aside` lets the rest go on."
    )
