"""What each fault of a server or its network must come to: alone, by an order, and in a fleet."""

from collections import Counter
from typing import NamedTuple

from fleet.fleets import as_a_fleet, met
from gpuaccept.hardware.simulated import read_machine
from gpuaccept.judge import judge
from gpuaccept.model.order import Order, OrderInForce
from gpuaccept.model.parts import parts_among
from gpuaccept.model.units import GIB
from gpuaccept.pipeline.simulation import simulate

NODE, CONTROLLER, DISK, FOLDER = "{node}", "mc{node}", "nvme{disk}", "/scratch{disk}"
PORT, CARD = "mlx5_{port}", "0003:{bus:02x}:00.0"
UNDER_LOAD = ("ram_ecc", "disk_aer", "port_aer", "port_flaps")


class Expected(NamedTuple):
    """The status of its one finding in each way of judging. None: nothing there can show it."""

    alone: str | None
    by_order: str | None
    in_fleet: str | None
    cause: str  # or several, with | between
    part: str | None = None


OF_PARTS = {
    "missing_dimm": Expected("warn", "fail", "warn", "ram_short|order_ram|less_ram", NODE),
    "ram_errors": Expected("fail", "fail", "fail", "ram_corrupt", NODE),
    "ram_ecc": Expected("warn", "warn", "warn", "ram_corrected|ram_uncorrected", CONTROLLER),
    "slow_ram": Expected("fail", "fail", "fail", "slow_ram", NODE),
    "fewer_cores": Expected(None, "fail", "warn", "order_cpu|fewer_cpus"),
    "other_bios": Expected(None, "fail", "warn", "order_firmware|mixed_hosts"),
    "disk_missing": Expected(None, "fail", "warn", "disks_missing"),
    "disk_dead": Expected("fail", "fail", "fail", "disk_dead", DISK),
    "disk_link": Expected("fail", "fail", "fail", "disk_link", DISK),
    "disk_aer": Expected("warn", "warn", "warn", "part_pcie_errors", DISK),
    "disk_firmware": Expected("warn", "warn", "warn", "mixed_firmware", DISK),
    "slow_disk": Expected("fail", "fail", "fail", "slow_disk", FOLDER),
    "corrupt_disk": Expected("fail", "fail", "fail", "disk_corrupt", FOLDER),
    "no_fio": Expected("error", "error", "error", "disk_untested", FOLDER),
    "port_down": Expected("warn", "fail", "fail", "port_down", PORT),
    "port_slow": Expected("warn", "fail", "fail", "port_slow", PORT),
    "port_errors": Expected(None, None, "fail", "port_errors", PORT),
    "port_flaps": Expected("fail", "fail", "fail", "port_errors", PORT),
    "port_link": Expected("fail", "fail", "fail", "port_link", PORT),
    "port_aer": Expected("warn", "warn", "warn", "part_pcie_errors", PORT),
    "port_firmware": Expected("warn", "fail", "warn", "mixed_firmware|order_firmware", PORT),
    "port_driverless": Expected("warn", "fail", "fail", "driverless", CARD),
    "low_locked_memory": Expected("warn", "warn", "warn", "locked_memory"),
    "no_gpudirect": Expected("warn", "warn", "warn", "no_gpudirect"),
    "slow_path": Expected(None, None, "fail", "slow_path", PORT),
    "dead_path": Expected(None, None, "fail", "no_path", PORT),
    "corrupt_path": Expected(None, None, "fail", "path_corrupt", PORT),
    "tcp_fallback": Expected(None, None, "fail", "tcp_fallback"),
}


def expectation(spec):
    """A host by itself shows less of a part that has few like it, and a guest hides some."""
    [fault], fitted = spec.faults, spec.hardware.server
    expected, (noun, number) = OF_PARTS[fault.kind], fault.part
    is_guest, like = spec.hardware.host.virtualisation != "none", _number_alike(spec)
    if fault.fatal:
        return expected._replace(alone="fail", by_order="fail", in_fleet="fail")
    if noun == "port" and fitted.each_port[number][0].unused:
        return _of_unused_port(fault.kind, expected)
    match fault.kind:
        case "missing_dimm" if spec.hardware.host.memory_bytes < fitted.dimms * 4 * GIB:
            return Expected(None, None, None, "")  # no server has so small a DIMM
        case "missing_dimm" if like == 1 or is_guest:
            return expected._replace(alone=None, part=None)
        case "slow_ram" if is_guest:
            status = "warn" if like > 1 else None
            return expected._replace(alone=status, by_order=status, in_fleet="warn")
        case "slow_ram" | "slow_disk" | "disk_firmware" if like == 1:
            return expected._replace(alone=None, by_order=None)
        case "disk_link" if like == 1:
            return expected._replace(alone="warn", by_order="warn", in_fleet="warn")
        case "port_slow" | "port_firmware" if like == 1:
            return expected._replace(alone=None)
        case "port_down" if like <= 2:
            return expected._replace(alone=None)
    return expected


def _of_unused_port(kind, expected):
    """No order lists it, and its card's link may idle."""
    if kind == "port_link":
        return Expected(None, None, None, "")
    return expected._replace(by_order="warn", in_fleet="warn")


def _number_alike(spec):
    (noun, number), fitted = spec.faults[0].part, spec.hardware.server
    if noun == "disk":
        return fitted.each_disk[number].count
    if noun == "port":
        return len(fitted.each_port[number][0].beside)
    return len(spec.hardware.allowed_nodes or range(spec.hardware.host.numa_nodes or 1))


def order_for(base):
    """One that a healthy machine meets, in every term that can be read of it."""
    run, fitted = simulate(base, stages="server"), read_machine(base).hardware.server
    server, [host] = run.evidence[-1].server, judge(run).hosts
    terms = server.model_dump(include={"cpu", "sockets", "cores", "bios"}, exclude_none=True)
    terms["memory"] = f"{(server.fitted_memory_bytes or server.memory_bytes) // GIB} GB"
    terms["disks"] = [{"count": d.count, "size": f"{d.terabytes} TB"} for d in fitted.disks]
    network = [
        {"count": len(kind.beside), "rate": f"{kind.gbps} Gb/s"}
        | kind.model_dump(include={"link_layer", "firmware"})
        for kind in fitted.ports
        if not kind.unused
    ]
    models = Counter(gpu.model or gpu.name for gpu in host.gpus)
    gpus = [{"model": model, "count": count} for model, count in models.items()]
    return OrderInForce(order=Order(gpus=gpus, server=terms, network=network))


def _verdicts(machine, **given):
    """Of host n3, in each way of judging. The fleet is judged with no order, and then with one."""
    base, faults = machine["base"], machine.get("faults", [])
    runs = met([], [], faults, base=base, seed=machine.get("seed", 0), **given)
    given["stages"] = given["stages"].removesuffix(",internode")
    alone, order = simulate(machine | {"host": "n3"}, **given), order_for(base)
    found = {"alone": judge(alone), "in_fleet": as_a_fleet(runs)}
    alone.criteria.order = order
    return found | {"by_order": judge(alone), "by_both": as_a_fleet(runs, order=order)}


def _folders(spec):
    return [FOLDER.format(disk=n) for n in range(len(spec.hardware.server.each_disk) or 1)]


def _of_parts(verdict):
    """A few machines warn of their GPUs' setup."""
    stages = ((f, verdict.checks[f.checks[0]].stage) for f in verdict.findings)
    return [f for f, stage in stages if f.status != "warn" or not (f.gpus and stage == "query")]


def try_healthy_parts(machine):
    """Complaints about a healthy machine's server and network."""
    given = {"stages": "server,network,internode", "disks": _folders(read_machine(machine))}
    return [
        f"{way}: {finding.status}: {finding.message}"
        for way, verdict in _verdicts(machine, **given).items()
        for finding in _of_parts(verdict)
    ]


def try_part_fault(machine):
    """Complaints about the verdicts on a machine with one such fault."""
    spec = read_machine(machine)
    [fault], expected = spec.faults, expectation(spec)
    burn = "burn," if fault.kind in UNDER_LOAD else ""
    given = {"stages": f"server,network,{burn}internode", "burn": "5s"}
    if fault.kind != "disk_missing":  # its folder would be an error of its own
        given["disks"] = _folders(spec)[: 1 if fault.kind == "no_fio" else None]
    part = expected.part and expected.part.format(**fault.model_dump(), bus=fault.port + 1)
    statuses = expected._asdict()
    statuses["by_both"] = "fail" if expected.by_order == "fail" else expected.in_fleet
    is_tied = fault.kind.endswith("_firmware") and _number_alike(spec) == 2
    complaints = []
    for way, verdict in _verdicts(machine, **given).items():
        findings, status = _of_parts(verdict), statuses[way]
        if status and not any(finding.status == status for finding in findings):
            complaints.append(f"{way}: {fault.kind} gives no {status}")
        is_placed = part and not (is_tied and way in ("alone", "by_order") and status == "warn")
        for finding in findings:
            names = [each.name for each in parts_among(finding.subjects)]
            is_right = finding.host == "n3" and finding.cause in expected.cause.split("|")
            is_right &= finding.status in (status, "warn") and bool(status) and not finding.gpus
            if not is_right or (is_placed and names != [part]):
                complaints.append(f"{way}: {finding.cause} of {finding.host}: {finding.message}")
    return complaints
