# For `dagster dev` in this folder. `lake ui` and `lake build` use the copy in the lake's own .dagster folder.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 2
