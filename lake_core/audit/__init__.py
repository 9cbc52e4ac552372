"""Questions about versions and their records, and the proofs behind them."""
