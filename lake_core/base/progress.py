"""How long work tells a person about itself."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("lake")


class Progress:
    """Shows no bars; the command line has one that does."""

    @contextmanager
    def bar(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        """Gives a function to call with each amount of `total` that gets done."""
        yield lambda done: None
