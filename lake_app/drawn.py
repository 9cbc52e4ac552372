"""What the definitions draw. A copy is kept, so that a broken lake.yaml or catalog leaves the graph as it was."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from lake_core.base.progress import log
from lake_core.lake import Lake
from lake_core.lineage.graph import Graph
from lake_core.pipeline.shape import Shape
from lake_format.errors import LakeError
from lake_format.storage import LocalStore
from lake_sensors.lineage import GraphWatch

_COPY = ".dagster/graph.json"


@dataclass(frozen=True)
class Drawn:
    shape: Shape = field(default_factory=Shape)
    graph: Graph = field(default_factory=Graph)
    scrub_schedule: str | None = None

    @classmethod
    def of(cls, lake: Lake, watch: GraphWatch, last: "Drawn | None") -> "Drawn":
        return cls(Shape.of(lake, last.shape if last else None), watch.current(lake), lake.settings.scrub_schedule)

    @classmethod
    def load(cls, folder: Path, resource: Any, watch: GraphWatch) -> "Drawn":
        store, codec, last = LocalStore(folder), TypeAdapter(cls), None
        with suppress(LakeError, ValidationError):
            last = codec.validate_json(store.read(_COPY))
        try:
            with resource.process_config_and_initialize_cm() as resolved:
                drawn = cls.of(resolved.open(), watch, last)
        except Exception as error:
            log.warning("The graph is drawn as it last was. %s", error)
            return last or cls()
        if drawn != last:
            with suppress(LakeError, OSError):  # the folder may be read-only where it is deployed
                (folder / _COPY).parent.mkdir(mode=0o700, exist_ok=True)
                store.write(_COPY, codec.dump_json(drawn))
        return drawn
