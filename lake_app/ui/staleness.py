"""A partitioned asset is unsynced if one of its partitions is.

Dagster works that out for each partition, but calls the asset itself fresh. The graph and "Materialize unsynced" ask
about the asset, and so would never show a stage.
"""

from collections.abc import Callable
from typing import Any

from dagster_webserver.webserver import DagsterWebserver
from graphql import GraphQLResolveInfo

_POLL = "AssetGraphLiveQuery"  # what an open graph asks again and again
_MOST_POLLED = 25  # partitions, each of which costs a few queries


class Webserver(DagsterWebserver[Any, Any]):
    def build_graphql_middleware(self) -> list[Any]:
        return [*super().build_graphql_middleware(), _by_partitions]


def _by_partitions(resolve: Callable[..., Any], node: Any, info: GraphQLResolveInfo, **arguments: Any) -> Any:
    answer = resolve(node, info, **arguments)
    if info.field_name not in ("staleStatus", "staleCauses") or info.parent_type.name != "AssetNode":
        return answer
    if arguments.get("partition") or not node.resolve_isPartitioned(info):
        return answer
    partitions = node.resolve_partitionKeys(info)
    if info.operation.name and info.operation.name.value == _POLL and len(partitions) > _MOST_POLLED:
        return answer
    statuses = (resolve(node, info, partition=partition) for partition in partitions)
    if info.field_name == "staleCauses":
        return [cause for causes in statuses for cause in causes]
    return next((status for status in statuses if status.value == "STALE"), answer)
