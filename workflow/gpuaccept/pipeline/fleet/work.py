"""Where a fleet's jobs write: beside its folder, and never in it.

A node that has been given up for dead may still be writing when the fleet is sealed.
"""

from pathlib import Path

from gpuaccept.pipeline.notes import JobNotes

RUNS = "runs"  # among a host's notes


def work_folder(fleet: Path) -> Path:
    return fleet.with_name(f".{fleet.name}.jobs")


def host_notes(fleet: Path, host: str) -> JobNotes:
    """`result` is the outcome of a host that ran to its end; `problem` says why one did not.

    `open` says that it has run its own stages, and waits to meet the others.
    """
    return JobNotes(work_folder(fleet) / host)
