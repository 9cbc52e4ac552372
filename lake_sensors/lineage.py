"""The sensors that take run reports in, deliver OpenLineage events, and keep the graph's nodes current."""

import hashlib
from itertools import islice

import dagster as dg

from lake_assets.lineage import node_states
from lake_core.base.progress import log
from lake_core.events.delivery import try_delivery
from lake_core.lake import Lake
from lake_core.lineage.graph import Graph, graph_stamp, lake_graph
from lake_core.lineage.run_reports import take_reports
from lake_format.errors import LakeError
from lake_resources.names import Names

_STATE_TAG = "lake/state"
_NODES_PER_TICK = 50
_STATISTICS_VERSION = 2  # raise it when nodes get other statistics, so that those of an old lake get them too


def run_reports(context: dg.SensorEvaluationContext, lake: Lake) -> str:
    taken = take_reports(lake)
    return f"Took {taken:,} run reports into the catalog." if taken else "No new run reports."


def lineage_delivery(context: dg.SensorEvaluationContext, lake: Lake) -> str:
    return try_delivery(lake) or "No OpenLineage event is waiting."


class GraphWatch:
    """What it remembers only saves work: after a reload it starts from the catalog and Dagster's events."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._last: tuple[object, Graph] = (None, Graph())
        self._reported: dict[dg.AssetKey, str] = {}

    def current(self, lake: Lake) -> Graph:
        if (stamp := graph_stamp(lake.catalog, lake.settings)) != self._last[0]:
            self._last = stamp, lake_graph(lake.catalog, lake.settings)
        return self._last[1]

    def report_statistics(self, context: dg.SensorEvaluationContext, lake: Lake) -> str:
        nodes = node_states(self._names, lake, self.current(lake))
        doubtful = [*islice((key for key in nodes if self._reported.get(key) != _tag(nodes[key][0])), _NODES_PER_TICK)]
        events = context.instance.get_latest_materialization_events(doubtful) if doubtful else {}
        for key in doubtful:
            state, last = _tag(nodes[key][0]), (event := events.get(key)) and event.asset_materialization
            if not (last and (last.tags or {}).get(_STATE_TAG) == state):
                try:
                    statistics = dg.AssetMaterialization(key, metadata=nodes[key][1](), tags={_STATE_TAG: state})
                    context.instance.report_runless_asset_event(statistics)
                except LakeError as error:  # one damaged manifest must not hold up the rest
                    log.warning("%s has no statistics. %s", key.to_user_string(), error)
            self._reported[key] = state
        return f"Looked at {len(doubtful)} nodes." if doubtful else "Every node has its statistics."


def _tag(state: str) -> str:
    return hashlib.sha256(f"{_STATISTICS_VERSION} {state}".encode()).hexdigest()[:16]
