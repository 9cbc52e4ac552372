"""Step 4: what an erasure did, or would do. Start at `receipts.report`."""
