"""Running no task twice, so that a second search reads only what has changed since the first."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from lake_core.base.tasks import Engine, Result

Arguments = tuple[Any, ...]


class TaskCache:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._done: defaultdict[tuple[object, str], list[tuple[Arguments, Any]]] = defaultdict(list)

    def starmap(self, label: str, function: Callable[..., Result], calls: Sequence[Arguments]) -> list[Result]:
        """Arguments cannot be hashed, so a call is looked up by its first argument's `where`, and then compared."""

        def known(call: Arguments) -> list[Result]:
            return [result for other, result in self._done[function, call[0].where] if other == call]

        new = [call for call in calls if not known(call)]
        for call, result in zip(new, self._engine.map(label, function, *zip(*new, strict=True)), strict=True):
            self._done[function, call[0].where].append((call, result))
        return [known(call)[0] for call in calls]
