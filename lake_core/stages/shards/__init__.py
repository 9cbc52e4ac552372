"""From the documents that a dataset keeps to tokenized shard files."""
