# For `dagster dev` in this folder. It shows the lake at LAKE_HOME, else the one that `make demo` made.
load_from:
  - python_module: lake_app.definitions
