from lake_core.base.tasks import InlineEngine


class Counting(InlineEngine):
    """Remembers the tasks that it ran, by label."""

    def __init__(self):
        super().__init__()
        self.tasks = {}

    def _run(self, label, tasks, *needs):
        if tasks and label != "loading":
            self.tasks.setdefault(label, []).extend(map(str, tasks))
        return super()._run(label, tasks, *needs)
