"""Step 1: from selectors to the records that have to go. Nothing here changes the lake. Start at `result.find`."""
