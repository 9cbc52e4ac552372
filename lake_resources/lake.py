"""The lake as a Dagster resource, and the lock that a run holds on it."""

import dagster as dg

from lake_core.lake import Lake

# Runs take these locks in turn, so that one which was killed can be told from one that is slow.
_RUN_LOCKS = 1024


def run_lock(run_id: str) -> str:
    return f"Dagster runs {int(run_id.replace('-', ''), 16) % _RUN_LOCKS}"


class LakeResource(dg.ConfigurableResource[None]):
    """The lake whose lake.yaml is in `folder`. The settings of record are read anew for every run and sensor tick."""

    folder: str

    def open(self) -> Lake:
        return self.checkout().follow_record()

    def checkout(self) -> Lake:
        return Lake(self.folder)
