"""The two ways in which Ray runs a task."""

import gc
import pickle
from typing import Any

from lake_core.base.tasks import Needs, attempt
from lake_format.errors import AccessDeniedError


def work(pickled: bytes) -> bytes:
    gc.set_threshold(100_000)  # for the same reason as in the pool's workers
    result = attempt(pickle.loads(pickled))
    if isinstance(result, AccessDeniedError):
        result = AccessDeniedError(f"{result} This was on a Ray node, which uses its own credentials.")
    return pickle.dumps(result)


def _resources(needs: Needs) -> dict[str, float]:
    return {"num_cpus": 1, "num_gpus": needs.gpus} | ({"memory": needs.memory} if needs.memory else {})


class Tasks:
    """On whichever worker is free."""

    def __init__(self, ray: Any, needs: Needs) -> None:
        # The engine counts retries, since Ray's one count cannot tell a lost node from a task that kills its worker.
        self._ray, self._work = ray, ray.remote(**_resources(needs), max_retries=0)(work)

    def submit(self, pickled: bytes) -> Any:
        return self._work.remote(pickled)

    def finished(self, reference: Any, alive: bool) -> None:
        pass

    def release(self) -> None:
        """Let go of what idle workers hold, which a task that is not running yet may be waiting for."""

    def stop(self, references: list[Any]) -> None:
        for reference in references:
            self._ray.cancel(reference, force=True)


class _Actor:
    def work(self, pickled: bytes) -> bytes:
        return work(pickled)


class Actors(Tasks):
    """On workers that keep their GPUs, and so their models, for a whole step.

    Ray gives each plain task a new process, or else one whose model lies on a GPU that is no longer its own.
    """

    def __init__(self, ray: Any, needs: Needs) -> None:
        self._ray, self._actor = ray, ray.remote(**_resources(needs))(_Actor)
        self._idle: list[Any] = []
        self._busy: dict[Any, Any] = {}

    def submit(self, pickled: bytes) -> Any:
        actor = self._idle.pop() if self._idle else self._actor.remote()
        reference = actor.work.remote(pickled)
        self._busy[reference] = actor
        return reference

    def finished(self, reference: Any, alive: bool) -> None:
        actor = self._busy.pop(reference)
        if alive:
            self._idle.append(actor)

    def release(self) -> None:
        while self._idle:
            self._ray.kill(self._idle.pop())

    def stop(self, references: list[Any]) -> None:
        self._idle += [self._busy.pop(reference) for reference in references]
        self.release()
