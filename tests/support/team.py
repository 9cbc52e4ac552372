"""Several checkouts of one lake."""

import yaml

from lake_resources.lake import LakeResource
from tests.support.lakes import Sandbox
from tests.support.soak.commands import Command, shortcuts


class Checkout(Sandbox):
    """Its commands run in this process, and without Dagster."""

    def run(self, *arguments):
        with shortcuts(Command(arguments)):
            return self.cli(*arguments)

    def ok(self, *arguments):
        done = self.run(*arguments)
        assert done.status == 0, done.out + done.err
        return done

    def refused(self, *arguments):
        """The message. Nothing has been added to the history."""
        before = self.lake.history.head()
        done = self.run(*arguments)
        assert done.status in (1, 2) and "error: " in done.err, done.out + done.err
        assert self.lake.history.head() == before
        return done.err

    @property
    def values(self):
        return yaml.safe_load((self.folder / "lake.yaml").read_text())

    def edit(self, **changes):
        """A name such as `datasets__web__where` is a path in lake.yaml. None takes the key out."""
        values = self.values
        for name, value in changes.items():
            *above, key = name.split("__")
            branch = values
            for step in above:
                branch = branch.setdefault(step, {})
            branch.pop(key) if value is None else branch.update({key: value})
        (self.folder / "lake.yaml").write_text(yaml.safe_dump(values, sort_keys=False))
        return self

    def clone(self, name):
        """Another checkout with the same lake.yaml, as git gives it: no key, and no record seen."""
        other = Checkout(self.folder.with_name(name), configured=False)
        (other.folder / "lake.yaml").write_text((self.folder / "lake.yaml").read_text())
        return other

    def enrol(self, name, *options):
        """A colleague's checkout, which is up to date."""
        other = self.clone(name)
        self.ok("key", "--enrol", name, "--public-key", other.ok("key", "--new").out, *options)
        other.ok("settings", "pull")
        return other

    def log(self):
        return [(one["by"], one["action"], one["subject"]) for one in self.ok("log", "--json").json["entries"]]


def first_checkout(folder, sources=None, datasets=None, **top):
    """That of the first admin, whose key is named after the folder. The lake lies beside it."""
    shared = {"storage": str(folder.with_name("store")), "catalog": f"sqlite:///{folder.with_name('catalog.db')}"}
    box = Checkout(folder).configure(sources, datasets, shared | top)
    box.ok("key", "--enrol", folder.name)
    return box


class _Sensing(Checkout):
    @property
    def lake(self):
        return LakeResource(folder=str(self.folder)).open()


def by_a_sensor(box):
    """The checkout, with its lake as the sensors and their runs open it."""
    return _Sensing(box.folder, configured=False)
