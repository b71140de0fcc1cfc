"""The ledger: what a set of runs has proved, and which of their failures still stand."""
