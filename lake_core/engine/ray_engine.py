"""An engine of Ray tasks, one core each. Only tasks and their small results pass through Ray; documents never do."""

import gc
import pickle
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from lake_core.base.progress import Progress, log
from lake_core.base.tasks import Engine, Result, Task, attempt, worker_died
from lake_core.engine.ray_cluster import ClusterError, answers, joined, unreachable
from lake_format.errors import AccessDeniedError, LakeError

_MOST_NODES_LOST = 5  # under one task; more, and the task is the likely cause
_CHECK_SECONDS = 5


def _work(pickled: bytes) -> bytes:
    gc.set_threshold(100_000)  # for the same reason as in the pool's workers
    result = attempt(pickle.loads(pickled))
    if isinstance(result, AccessDeniedError):
        result = AccessDeniedError(f"{result} This was on a Ray node, which uses its own credentials.")
    return pickle.dumps(result)


class RayEngine(Engine):
    """It joins the cluster when there is work. Without `workers` it uses every core, those of new nodes too."""

    def __init__(self, address: str | None, workers: int | None = None, progress: Progress | None = None) -> None:
        self.progress = progress or Progress()
        self._address, self._limit = address, workers
        self._head: str | None = None
        self._connection = ExitStack()

    @cached_property
    def workers(self) -> int:  # type: ignore[override]
        return self._limit or max(1, self._cores())

    def start(self, preload: Task[None]) -> None:
        self._ray()

    def close(self) -> None:
        self._head = None
        self._connection.close()

    def on_every_node(self, task: Task[Result]) -> list[tuple[str, Result | LakeError]]:
        """Each working node's name, with its result or its error."""
        ray = self._ray()
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        pending = []
        for node in ray.nodes():
            if node["Alive"] and node["Resources"].get("CPU"):
                there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
                # It asks for no core, so that it need not wait for a build.
                work = ray.remote(num_cpus=0, max_retries=0, scheduling_strategy=there)(_work)
                pending.append(
                    (f"{node['NodeManagerAddress']} ({node['NodeID'][:8]})", work.remote(pickle.dumps(task)))
                )
        results = []
        for name, reference in pending:
            try:
                results.append((name, pickle.loads(ray.get(reference, timeout=120))))
            except ray.exceptions.RayError as error:
                results.append((name, _cannot_run(task, error)))
        return results

    def _completed(self, tasks: Sequence[Task[Result]]) -> Iterator[tuple[int, Result]]:
        ray = self._ray()
        errors = ray.exceptions
        # Retries are counted here, since Ray's one count cannot tell a lost node from a task that kills its worker.
        work = ray.remote(num_cpus=1, max_retries=0)(_work)
        waiting, running, room = deque(range(len(tasks))), dict[Any, int](), self._room()
        died, lost = set[int](), Counter[int]()
        try:
            while waiting or running:
                while waiting and len(running) < room:
                    number = waiting.popleft()
                    running[work.remote(pickle.dumps(tasks[number]))] = number
                for reference in self._finished(list(running)):
                    number = running.pop(reference)
                    try:
                        result = pickle.loads(ray.get(reference))
                    except (errors.WorkerCrashedError, errors.OutOfMemoryError) as error:
                        if number in died:
                            raise worker_died(tasks[number], f"Ray's {type(error).__name__}") from None
                        died.add(number)
                    except (errors.NodeDiedError, errors.ObjectLostError):
                        lost[number] += 1
                        if lost[number] >= _MOST_NODES_LOST:
                            raise ClusterError(
                                f"{lost[number]} Ray nodes were lost during {tasks[number]}. See the cluster's logs."
                            ) from None
                    except errors.RayError as error:
                        raise _cannot_run(tasks[number], error) from None
                    else:
                        if isinstance(result, LakeError):
                            raise result
                        yield number, result
                        continue
                    waiting.appendleft(number)
                if waiting and len(waiting) % room == 0:
                    room = self._room()
        finally:
            self._cancel(list(running))

    def _finished(self, references: list[Any]) -> list[Any]:
        """At least one, and all that are ready."""
        ray, warned = self._ray(), False
        while not ray.wait(references, timeout=_CHECK_SECONDS)[0]:
            assert self._head is not None
            if not any(answers(self._head) for _ in range(3)):
                raise unreachable(self._head)
            if not warned and not self._cores():
                log.warning("The Ray cluster has no cores. Waiting for a node to join it.")
                warned = True
        return ray.wait(references, num_returns=len(references), timeout=0)[0]

    def _cancel(self, references: list[Any]) -> None:
        """Wait for it, too: the caller's locks must outlast the tasks' writes."""
        if references and self._head and answers(self._head):
            ray = self._ray()
            for reference in references:
                ray.cancel(reference, force=True)
            ray.wait(references, num_returns=len(references), timeout=2 * _CHECK_SECONDS)

    def _room(self) -> int:
        """Tasks in flight. More than there are cores keeps them busy, and asks an autoscaler for more."""
        return self._limit or 2 * max(1, self._cores())

    def _cores(self) -> int:
        ray = self._ray()
        assert self._head is not None
        if not answers(self._head):
            raise unreachable(self._head)
        return int(ray.cluster_resources().get("CPU", 0))

    def _ray(self) -> Any:
        if self._head is None:
            self._head = self._connection.enter_context(joined(self._address))
        import ray

        return ray


def _cannot_run(task: Task[object], error: Exception) -> ClusterError:
    return ClusterError(
        f"Ray could not run {task} ({type(error).__name__}). "
        "Every node needs this release of training-data-lake, with the same libraries. `lake doctor` checks them."
    )
