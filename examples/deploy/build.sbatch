#!/bin/bash
# Starts Ray on the job's nodes, and runs `lake build` with this script's arguments. Submit it from a checkout whose
# lake.yaml has `engine: ray`, with `lake` and `ray` on the PATH of every node.
#SBATCH --job-name=lake-build
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=12:00:00
set -euo pipefail

# Whoever has the token can run code with the job's credentials. It reaches the nodes in their environment.
RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0

# Slurm runs this script on the first node, which is the head.
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
head=${LAKE_HEAD_ADDRESS:-$(hostname --ip-address | cut -d' ' -f1)}
port=${LAKE_RAY_PORT:-6379}
export RAY_ADDRESS=$head:$port

steps=()
trap 'kill "${steps[@]}" 2>/dev/null || true; wait' EXIT

start_ray() {
    srun --overlap --nodes=1 --ntasks=1 --nodelist="$1" ray start --block "${@:2}" &
    steps+=($!)
}

wait_for_nodes() {
    for _ in $(seq 100); do
        for step in "${steps[@]}"; do kill -0 "$step"; done
        [ "$(timeout 30 ray status 2>/dev/null | grep -c '^ *[0-9]* node_')" -lt "$1" ] || return 0
        sleep 3
    done
    echo "error: Ray did not come up on $1 nodes. Its messages are above." >&2
    return 1
}

start_ray "${nodes[0]}" --head --node-ip-address="$head" --port="$port" --include-dashboard=false
wait_for_nodes 1
for node in "${nodes[@]:1}"; do
    start_ray "$node" --address="$RAY_ADDRESS"
done
wait_for_nodes "${#nodes[@]}"

lake build "$@"
