"""The engine that settings ask for."""

from lake_core.base.progress import Progress
from lake_core.base.tasks import Engine
from lake_core.engine.pool import ProcessPool
from lake_core.engine.ray_engine import RayEngine
from lake_core.settings.model import LakeSettings


def make_engine(settings: LakeSettings, workers: int | None = None, progress: Progress | None = None) -> Engine:
    """No worker starts, and no cluster is asked, until there is work."""
    if settings.engine == "ray":
        return RayEngine(settings.ray.address, workers, progress, settings.ray.node_wait_seconds)
    return ProcessPool(workers, progress)
