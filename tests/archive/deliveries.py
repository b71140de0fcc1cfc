"""Simulated fleets of servers with drives and ports, and ways to read their exports."""

import csv
import io
import pickle
import zipfile
from functools import cache
from pathlib import Path

import yaml

from gpuaccept.pipeline.simulation import simulate_fleet

FOLDER = "/data/genomes3"  # on nvme3


@cache
def _pickled(request):
    machines, seed = yaml.safe_load(request)
    files = {
        f"node{unit}": {"base": "hgx-h100", "unit": unit, "seed": seed + unit} | machine
        for unit, machine in enumerate(machines, 1)
    }
    return pickle.dumps(simulate_fleet(files, stages="server,network,internode", disks=[FOLDER]))


def hosts(*machines, seed=0):
    """The runs of node1, node2 and so on, which met. A test may change them."""
    return list(pickle.loads(_pickled(yaml.safe_dump([list(machines), seed]))).values())


def having(*faults, **machine):
    """A machine, each of whose faults is a kind or a mapping."""
    return {"faults": [{"kind": f} if isinstance(f, str) else f for f in faults], **machine}


def part_of(verdict, host, name):
    [found] = (
        p for each in verdict.hosts for p in each.parts if (each.name, p.name) == (host, name)
    )
    return found


def rows(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


def contents(path):
    """All the text of an export, with the names in a zip."""
    if not zipfile.is_zipfile(path):
        return Path(path).read_text()
    with zipfile.ZipFile(path) as archive:
        return "".join(name + archive.read(name).decode() for name in archive.namelist())
