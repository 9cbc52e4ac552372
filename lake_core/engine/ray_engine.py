"""An engine of Ray tasks, one core each. Only tasks and their small results pass through Ray; documents never do."""

import pickle
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from lake_core.base.progress import Progress, log
from lake_core.base.tasks import NOTHING, ONE_CORE, Engine, Needs, Result, Task, worker_died
from lake_core.engine.ray_cluster import ClusterError, answers, find_cluster, joined, unreachable
from lake_core.engine.ray_workers import Actors, Tasks, work
from lake_format.errors import LakeError, SettingsError

_MOST_NODES_LOST = 5  # under one task; more, and the task is the likely cause
_CHECK_SECONDS = 5


class RayEngine(Engine):
    """It joins the cluster when there is work. Without `workers` it uses every core, those of new nodes too."""

    is_cluster = True

    def __init__(
        self, address: str | None, workers: int | None = None, progress: Progress | None = None, node_wait: float = 0
    ) -> None:
        self.progress = progress or Progress()
        self._address, self._limit, self._node_wait = address, workers, node_wait
        self._head: str | None = None
        self._connection = ExitStack()

    @property
    def workers(self) -> int:  # type: ignore[override]
        """It follows a cluster that grows, so work that is cut by it asks once."""
        return self._limit or max(1, self._cores())

    def start(self, preload: Callable[[], object]) -> None:
        self._ray()

    def require(self, label: str, needs: Needs) -> None:
        def is_met() -> bool:
            nodes = [node["Resources"] for node in self._ray().nodes() if node["Alive"]]
            return any(node.get("GPU", 0) >= needs.gpus and node.get("memory", 0) >= needs.memory for node in nodes)

        if needs == ONE_CORE or is_met():
            return
        wanted = {name: value for name, value in {"GPU": needs.gpus, "memory": needs.memory}.items() if value}
        problem = f"The stage `{label}` asks for {wanted}, which no node of the Ray cluster has."
        if self._node_wait and find_cluster(self._address):
            log.warning("%s Waiting up to %g seconds for one to join.", problem, self._node_wait)
            # A task that cannot be placed is what asks an autoscaler for the node.
            asking = Tasks(self._ray(), needs)
            reference = asking.submit(pickle.dumps(NOTHING))
            if self._ray().wait([reference], timeout=self._node_wait)[0]:
                return
            asking.stop([reference])
        raise SettingsError(f"{problem} Add such a node, or lower the stage's `gpus` or `memory`.")

    def close(self) -> None:
        self._head = None
        self._connection.close()

    def on_every_node(
        self, label: str, function: Callable[[Any], Result], item: object
    ) -> list[tuple[str, Result | LakeError]]:
        """Each working node's name, with its result of `function(item)` or its error."""
        ray, task = self._ray(), Task(label, 0, function, (item,))
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        pending = []
        for node in ray.nodes():
            if node["Alive"] and node["Resources"].get("CPU"):
                there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
                # It asks for no core, so that it need not wait for a build.
                look = ray.remote(num_cpus=0, max_retries=0, scheduling_strategy=there)(work)
                pending.append(
                    (f"{node['NodeManagerAddress']} ({node['NodeID'][:8]})", look.remote(pickle.dumps(task)))
                )
        results = []
        for name, reference in pending:
            try:
                results.append((name, pickle.loads(ray.get(reference, timeout=120))))
            except ray.exceptions.RayError as error:
                results.append((name, _cannot_run(task, error)))
        return results

    def _completed(self, tasks: Sequence[Task[Result]], needs: Needs) -> Iterator[tuple[int, Result]]:
        ray = self._ray()
        errors = ray.exceptions
        # An actor is unavailable from when its node goes silent until Ray marks the node as dead.
        node_lost = (errors.NodeDiedError, errors.ObjectLostError, errors.ActorUnavailableError)
        workers = (Actors if needs.gpus else Tasks)(ray, needs)
        waiting, running, room = deque(range(len(tasks))), dict[Any, int](), self._room(needs)
        died, lost, alone, most = set[int](), Counter[int](), set[int](), sys.maxsize
        try:
            while waiting or running:
                while waiting and len(running) < room:
                    number = waiting.popleft()
                    alone.update([number] if most == 1 else [])
                    running[workers.submit(pickle.dumps(tasks[number]))] = number
                workers.release()
                for reference in self._finished(list(running)):
                    number = running.pop(reference)
                    try:
                        result = pickle.loads(ray.get(reference))
                    except errors.OutOfMemoryError:
                        # Ray kills the newest task of a node that is full, whichever task filled it.
                        if number in alone:
                            raise _out_of_memory(tasks[number]) from None
                        most = max(1, (len(running) + 1) // 2)
                        room = min(room, most)
                        log.warning("A Ray node ran out of memory, so this step goes on with %d tasks at once.", room)
                    except (*node_lost, errors.WorkerCrashedError, errors.RayActorError) as error:
                        if isinstance(error, node_lost) or _died_with_its_node(error):
                            lost[number] += 1
                            if lost[number] >= _MOST_NODES_LOST:
                                raise _nodes_lost(tasks[number]) from None
                        elif number in died:
                            raise worker_died(tasks[number], f"Ray's {type(error).__name__}") from None
                        else:
                            died.add(number)
                    except errors.RayError as error:
                        raise _cannot_run(tasks[number], error) from None
                    else:
                        workers.finished(reference, alive=True)
                        if isinstance(result, LakeError):
                            raise result
                        yield number, result
                        continue
                    workers.finished(reference, alive=False)
                    waiting.appendleft(number)
                if waiting and len(waiting) % room == 0:
                    room = min(most, self._room(needs))
        finally:
            self._cancel(workers, list(running))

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

    def _cancel(self, workers: Tasks, references: list[Any]) -> None:
        """Wait for it, too: the caller's locks must outlast the tasks' writes."""
        if self._head and answers(self._head):
            workers.stop(references)
            self._ray().wait(references, num_returns=len(references), timeout=2 * _CHECK_SECONDS)

    def _room(self, needs: Needs) -> int:
        """Tasks in flight. More than can run keeps the cluster busy, and asks an autoscaler for more."""
        if needs.gpus:  # one that waits is tied to its actor, so only one does
            return min(self._limit or sys.maxsize, int(self._ray().cluster_resources().get("GPU", 0) / needs.gpus) + 1)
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


def _cannot_run(task: Task[Any], error: Exception) -> ClusterError:
    return ClusterError(
        f"Ray could not run {task} ({type(error).__name__}). "
        "Every node needs this release of training-data-lake, with the same libraries. `lake doctor` checks them."
    )


def _died_with_its_node(error: Exception) -> bool:
    """An actor has one kind of error for that and for a crash. Only a node that gave notice counts as preempted."""
    return getattr(error, "preempted", False) or "node has died" in str(error)


def _nodes_lost(task: Task[Any]) -> ClusterError:
    return ClusterError(f"{_MOST_NODES_LOST} Ray nodes were lost during {task}. See the cluster's logs.")


def _out_of_memory(task: Task[Any]) -> ClusterError:
    return ClusterError(
        f"A Ray node ran out of memory during {task}, although no other task of this build was running. "
        "Free memory on the nodes, use larger ones, or give the stage `memory` so that Ray finds one that fits."
    )
