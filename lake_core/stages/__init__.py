"""How a stage runs: units, cache keys, stored outputs and figures."""
