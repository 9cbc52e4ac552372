"""How a stage runs: units, layers, stored outputs and figures."""
