"""The program that holds a Ray cluster: it prints the address, obeys `add` and `kill`, and ends with its input."""

import os
import sys

import psutil
from ray.cluster_utils import Cluster

# A dead node is noticed in seconds, but a busy machine is not taken for one.
_HEALTH = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500, "health_check_failure_threshold": 4}


def kill(cluster, node):
    """As a power cut would: the node's workers go with it, at once."""
    raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
    for process in [raylet, *raylet.children(recursive=True)]:
        if process.is_running():
            process.kill()
    cluster.remove_node(node, allow_graceful=False)


def main():
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    cluster = Cluster(initialize_head=True, head_node_args={"include_dashboard": False, "_system_config": _HEALTH})
    try:
        nodes = [cluster.add_node()]
        print(cluster.address, file=answers)
        for line in sys.stdin:
            if line.startswith("add"):
                nodes.append(cluster.add_node(num_gpus=int(line.split()[1])))
            else:
                kill(cluster, nodes.pop())
            print("done", file=answers)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main()
