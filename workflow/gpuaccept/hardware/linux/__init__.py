"""A real server around its GPUs, with no root. Each reader's `root` is "/", or a test's tree."""
