"""Step 3: taking a recorded request's records out of every zone. Start at `zones.rewrite`."""
