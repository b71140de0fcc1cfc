"""Learns a baseline from run folders, reading one at a time."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import JsonValue

from gpuaccept import __version__
from gpuaccept.archive import layout
from gpuaccept.archive.folder import load_intact, load_run
from gpuaccept.archive.seal import is_sealed, seal_digest
from gpuaccept.judge.baseline import Observation, learn, observations
from gpuaccept.model.errors import UsageError
from gpuaccept.model.limits import Baseline
from gpuaccept.model.record import utc_now
from gpuaccept.model.verdict import ACCEPTED


def learn_baseline(folders: Iterable[Path]) -> tuple[Baseline, list[str]]:
    """The baseline, and a line for each run or host that was left out of it."""
    seen: set[Observation] = set()
    used: list[JsonValue] = []
    left_out: list[str] = []
    origins: dict[str, str] = {}
    for folder in dict.fromkeys(folders):
        if not is_sealed(folder):
            left_out.append(f"{folder.name}: not sealed")
            continue
        verdict = load_intact(folder)
        hosts = [host for host in verdict.hosts if host.verdict in ACCEPTED]
        if not hosts:
            left_out.append(f"{verdict.run}: {verdict.verdict}")
            continue
        others = (host for host in verdict.hosts if host.verdict not in ACCEPTED)
        left_out += [f"{verdict.run}, host {host.name}: {host.verdict}" for host in others]
        origins.setdefault(verdict.origin, verdict.run)
        for part in layout.host_runs(folder) or [folder]:
            seen.update(observations(load_run(part), verdict))
        drivers = {host.driver_version or "unknown" for host in hosts}
        used.append(
            {
                "run": verdict.run,
                "started": verdict.started.isoformat(),
                "hosts": ",".join(host.name for host in hosts),
                "driver": ", ".join(sorted(drivers)),
                "seal": seal_digest(folder),
            }
        )
    if len(origins) > 1:
        kinds = ", ".join(f"{name} is {origin}" for origin, name in origins.items())
        raise UsageError(f"a baseline is learnt from one kind of evidence, but {kinds}")
    if not seen:
        why = f" ({'; '.join(left_out)})" if left_out else ""
        raise UsageError(f"none of these runs is an accepted one with speeds to learn from{why}")
    provenance: dict[str, JsonValue] = {
        "learnt": utc_now().isoformat(),
        "tool_version": __version__,
        "runs": used,
    }
    if left_out:
        provenance["runs_left_out"] = list(left_out)
    return learn(seen, next(iter(origins)), provenance), left_out
