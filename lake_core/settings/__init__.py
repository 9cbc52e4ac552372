"""lake.yaml: its model, and loading it with errors that name the line."""
