"""Two people with checkouts of their own, who change the settings without telling each other."""

from lake_core.history.settings import newest_record
from tests.support.lakes import Sandbox
from tests.support.soak.model import Settings
from tests.support.soak.promises import hold


class Writers:
    def __init__(self, box, top, run):
        """`run` takes a checkout and a command's arguments, and gives its output."""
        self._run, self.boxes = run, [box, Sandbox(box.folder.with_name("colleague"))]
        self._top = {"storage": str(box.folder), "catalog": f"sqlite:///{box.folder}/catalog.db"} | top
        self._record, self._seen = Settings(), dict.fromkeys(self.boxes, Settings())
        for one in self.boxes:
            self.edit(one, Settings())
        run(box, "key", "--enrol", "lake")
        run(box, "key", "--enrol", "colleague", "--public-key", run(self.boxes[1], "key", "--new"))
        self.pull(self.boxes[1])

    def edit(self, box, settings):
        settings.write(box, self._top, reviewed=True)

    def pull(self, box):
        self._run(box, "settings", "pull")
        self._seen[box] = self._record

    def of_record(self):
        """After a step. Nobody has undone a change that they had not seen."""
        lake = self.boxes[0].lake
        record = newest_record(lake.history)
        now, by = Settings.of(lake.settings_of(record)[0]), self.boxes[record.by == "colleague"]
        for name, was in vars(self._record).items():
            is_undone = vars(now)[name] != was and vars(self._seen[by])[name] != was
            hold(10, not is_undone, f"{record.by} has undone a change of {name} that they had not seen")
        self._seen |= {box: now for box in self.boxes if Settings.of(box.lake.settings) == now}
        self._record = now
        return now
