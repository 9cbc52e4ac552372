"""The index of passages beside each shard, and the search by it."""
