"""server: what the host is made of, whether its RAM holds data, and how its folders' disks do."""

from collections import Counter
from collections.abc import Sequence

from gpuaccept.hardware.chassis import Chassis
from gpuaccept.hardware.interface import HardwareError, Unsupported
from gpuaccept.model.parts import Subject
from gpuaccept.model.server import NumaNode
from gpuaccept.stages.session import Facts, Session
from gpuaccept.stages.timing import gigabytes_per_second, timed

_RAM_RATE, _RAM_DATA = "ram.rate", "ram.data"
_DISK_RATES, _DISK_DATA = ("disk.write", "disk.read"), "disk.data"


def run(session: Session) -> None:
    chassis = session.machine.chassis()
    server = session.evidence.server = chassis.describe()
    session.save()
    for node in server.nodes:
        _test_ram(session, chassis, node)
    for path in dict.fromkeys(session.settings.disks):
        _test_folder(session, chassis, path)
    if not session.settings.disks:
        reason = "no folder is given as `disks`"
        session.tally(_DISK_DATA).record.skipped = reason
        for metric in _DISK_RATES:
            session.skip(metric, reason)


def _test_ram(session: Session, chassis: Chassis, node: NumaNode) -> None:
    subjects = [node.subject]
    tally = session.tally(_RAM_DATA, subjects=subjects)
    try:
        with chassis.ram(node.number) as copy:
            seconds = timed(copy, tally, batches=3, batch_s=0.1)
    except Unsupported as reason:
        tally.record.skipped = str(reason)
        session.skip(_RAM_RATE, str(reason), subjects=subjects)
    except HardwareError as error:
        tally.record.error = str(error)
        session.fail(_RAM_RATE, str(error), subjects=subjects)
    else:
        rates = gigabytes_per_second(2 * copy.size, seconds)
        parameters: Facts = {"threads": copy.threads, "bytes": copy.size}
        session.record(_RAM_RATE, rates, parameters, subjects=subjects)


def _test_folder(session: Session, chassis: Chassis, path: str) -> None:
    folder = chassis.folder(path)
    subjects = [Subject(kind="folder", name=path, model=_models(folder.drives))]
    tally = session.tally(_DISK_DATA, subjects=subjects)
    try:
        with chassis.scratch_file(path) as file:
            writing_s = file.write()
            found, reading_s = file.read()
            is_right = tally.add(found)
            tally.planted(file.prove())
    except HardwareError as error:
        tally.record.error = str(error)
        for metric in _DISK_RATES:
            session.fail(metric, str(error), subjects=subjects)
        return
    parameters: Facts = {"filesystem": folder.filesystem, "direct": file.is_direct}
    parameters["engine"] = file.engine
    context: Facts = {"bytes": file.size}  # a slow disk gets a smaller file, and still compares
    context["drives"] = " ".join(drive.name for drive in folder.drives) or None
    if not file.is_direct:
        tally.record.detail = "the file system has no direct I/O, so a cache may have answered"
    for metric, seconds in zip(_DISK_RATES, (writing_s, reading_s), strict=True):
        rates = gigabytes_per_second(file.size, [seconds] if is_right else None)
        session.record(metric, rates, parameters, context, subjects=subjects)


def _models(drives: Sequence[Subject]) -> str | None:
    """Folders are alike if they lie on as many drives of the same model."""
    counts = Counter(drive.model or "" for drive in drives)
    if "" in counts:
        return None
    named = (model if n == 1 else f"{n} x {model}" for model, n in sorted(counts.items()))
    return " + ".join(named) or None
