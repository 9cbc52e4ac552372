"""How a stage runs: chunks, outputs, stored outputs and statistics."""
