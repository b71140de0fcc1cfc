"""Other tools' logs in, evidence out: clean, split by tool, read, merge by GPU."""
