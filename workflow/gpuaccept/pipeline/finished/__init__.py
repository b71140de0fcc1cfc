"""What the commands make of sealed runs: exports, baselines, and the account of a seal."""
