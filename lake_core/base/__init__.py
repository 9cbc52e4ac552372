"""What every layer uses: hashes, the clock, progress, drops, zones, and the interface to engines."""
