"""A seeded state machine that drives the `lake` commands under faults, and checks the promises after each step."""
