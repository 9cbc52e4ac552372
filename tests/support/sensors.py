from lake_core.pipeline.shape import Shape
from lake_resources.names import Names
from lake_sensors.runs import OwnRuns


def own_runs(box):
    return OwnRuns(Names(str(box.folder)), Shape.of(box.lake))
