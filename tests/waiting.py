"""Waiting for other processes."""

import time
from pathlib import Path


def is_gone(pid):
    """Within a few seconds. One that only waits to be collected counts as gone."""
    for _ in range(300):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.02)
    return False
