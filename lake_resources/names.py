"""What one lake's definitions are called in Dagster."""

import hashlib
from dataclasses import dataclass

import dagster as dg

LAKE_TAG = "lake/id"  # on the runs of the lake's jobs


def identifier(name: str) -> str:
    """The name as Dagster's jobs and steps need it, still different from every other."""
    plain = name.replace("-", "_")
    return plain if plain == name else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


@dataclass(frozen=True)
class Names:
    folder: str
    key_prefix: tuple[str, ...] = ()
    namespace: str = ""  # in front of jobs, sensors, resources and partition sets, in a code location with others'

    def key(self, *path: str) -> dg.AssetKey:
        return dg.AssetKey([*self.key_prefix, *path])

    def of(self, name: str) -> str:
        return f"{self.namespace}_{name}" if self.namespace else name

    @property
    def run_tags(self) -> dict[str, str]:
        return {LAKE_TAG: hashlib.sha256(ascii((self.folder, self.namespace)).encode()).hexdigest()[:16]}

    @property
    def source_job(self) -> str:
        return self.of("curate")

    @property
    def erase_job(self) -> str:
        return self.of("erase")

    def publish_job(self, name: str) -> str:
        return self.of(f"publish_{identifier(name)}")

    def job_of(self, key: dg.AssetKey) -> str:
        """For an asset that computes: a source's stage, or a dataset's."""
        path = key.path[len(self.key_prefix) :]
        return self.source_job if len(path) == 1 else self.publish_job(path[0])

    @property
    def sources(self) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=self.of("sources"))

    def sources_of(self, dataset: str) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=self.of(f"sources of {dataset}"))
